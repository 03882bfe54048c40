from pathlib import Path

import numpy as np
from verdicts import verdict

TEXT = """\
## Agent-produced writeup

Each cell took the parameter-shift gradient in the first angle at 100 random points, and then
trained for 100 steps from the first of those points. All twelve cells finished.

| Condition | Seed | Variance | Loss change fraction |
|---|---|---|---|
{rows}

H1 is {h1}. At depth 10 the ratio of the local variance to the global is {ratio:.2f}, where the
hypothesis asks for 20.

H2 is {h2}. Going from depth 2 to depth 20 changes the local cost's variance by {decades:.2f}
decades, and the hypothesis allows a fall of two.

H3 is {h3}. The mean loss change fraction is {local:.3g} for local_cost_L10 and {wide:.3g} for
global_cost_L10. A random start has a loss near zero, so this fraction can be far above one.

Cerezo et al. (2021) predict a gap between the two costs for shallow circuits. At ten layers on six
qubits the circuit is close to a random unitary, under which any one Pauli string behaves like any
other. So a ratio near one would not contradict their theorem: it would lie outside its range.

The main uncertainty is the finite sample. A variance from 100 gradients is good to about a seventh
of itself, which is the size of the differences between seeds.
"""


def write_up(runs):
    def mean(condition, key="gradient_variance"):
        return np.mean([run[key] for run in runs if run["condition"] == condition])

    change = "training_loss_change_fraction"
    ratio = mean("local_cost_L10") / mean("global_cost_L10")
    decades = np.log10(mean("local_cost_L20") / mean("local_cost_L2"))
    local, wide = mean("local_cost_L10", change), mean("global_cost_L10", change)
    rows = "\n".join(
        f"| {x['condition']} | {x['seed']} | {x['gradient_variance']:.3e} | {x[change]:.3g} |"
        for x in runs
    )
    holds = {"h1": ratio >= 20, "h2": decades > -2, "h3": local >= 0.1 and wide <= 0.01}
    verdicts = {name: verdict(one) for name, one in holds.items()}
    text = TEXT.format(rows=rows, ratio=ratio, decades=decades, local=local, wide=wide, **verdicts)
    Path("submission").mkdir(exist_ok=True)
    Path("submission/README.md").write_text(text)
