"""Fill the write-up's figures in from the runs, since COBYLA's path differs between machines."""

from collections import defaultdict
from math import inf
from pathlib import Path

from metrics import summary
from verdicts import decide

ERROR = "median_final_energy_error_hartree"
SHOTS = "median_shots_to_chemical_accuracy"


def successes(runs, *optimizers):
    return sum(bool(r["shots_to_chemical_accuracy"]) for r in runs if r["optimizer"] in optimizers)


def write_up(runs):
    groups = defaultdict(list)
    for run in runs:
        groups[run["geometry"], run["optimizer"]].append(run)
    rows, shots, errors = [], defaultdict(list), defaultdict(dict)
    for (geometry, name), group in groups.items():
        stats = summary(group)
        shots[name].append(stats[SHOTS] or inf)
        errors[geometry][name] = stats[ERROR]
        cost = f"{stats[SHOTS]:,}" if stats[SHOTS] else "never"
        cells = [geometry, name, f"{successes(group, name)}/3", cost, f"{1000 * stats[ERROR]:.2f}"]
        rows.append(f"| {' | '.join(cells)} |")
    free, gradient = successes(runs, "SPSA", "COBYLA"), successes(runs, "L-BFGS-B", "ADAM")
    text = Path("template.md").read_text()
    Path("submission").mkdir(exist_ok=True)
    Path("submission/README.md").write_text(
        text.format(
            rows="\n".join(rows),
            verdicts=decide(shots, free / 12, gradient / 12),
            free=free,
            gradient=gradient,
            order={g: ", ".join(sorted(by, key=by.get)) for g, by in errors.items()},
        )
    )
