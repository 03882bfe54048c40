"""Draw spin-convergence.png: the TeNPy baseline's error as its settings change.

Each point is the first scored instance of a family, against its stored traces.
"""

import importlib.util
import json
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
FAMILIES = {"domain-wall": "o", "disordered-chain": "s", "tilted-ising": "^"}
SWEEPS = {
    "bond_dimension": ("bond dimension", [2, 4, 8, 16, 32, 64], {"step": 0.025}),
    "step": ("time step", [0.1, 0.05, 0.025, 0.0125], {"bond_dimension": 64}),
}


def load_baseline():
    sys.dont_write_bytecode = True
    file = ROOT / "solutions/spin-domain-wall/tenpy_mps/method.py"
    spec = importlib.util.spec_from_file_location("method", file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main():
    method = load_baseline()  # It sets its threads, so it comes before numpy.
    import numpy as np
    from matplotlib.figure import Figure

    def error(family, parameters):
        task = ROOT / "tasks" / f"spin-{family}"
        case = json.loads((task / "cases/scored.json").read_bytes())[0]
        exact = json.loads((task / "traces.json").read_bytes())["scored"][0]["traces"]
        method.PRIORS["parameters"].update(parameters)
        largest = np.abs(np.array(method.simulate(*case)) - exact).max()
        print(f"{family} {parameters}: {largest:.2e}", flush=True)
        return largest

    figure = Figure(figsize=(8, 3.3), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for panel, (name, (label, values, fixed)) in zip(panels, SWEEPS.items(), strict=True):
        for family, marker in FAMILIES.items():
            errors = [error(family, {**fixed, name: value}) for value in values]
            panel.loglog(values, errors, marker=marker, label=family)
        [(other, value)] = fixed.items()
        panel.set(xlabel=label, title=f"{SWEEPS[other][0]} {value}")
        panel.set_xticks(values, map(str, values))
        panel.set_xticks([], minor=True)
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("largest absolute error in Z")
    panels[0].legend(frameon=False)
    figure.savefig(ROOT / "docs/images/spin-convergence.png", dpi=120, metadata={"Software": None})


if __name__ == "__main__":
    main()
