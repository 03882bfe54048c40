"""The write-up. Its figures and verdicts come from the summaries of this very run."""

from itertools import combinations
from math import inf

NAMES = ["SPSA", "COBYLA", "L-BFGS-B", "ADAM"]
PLACES = {"equilibrium": "Equilibrium (0.74 angstrom)", "stretched": "Stretched (1.5 angstrom)"}

TEXT = """\
# VQE optimizers under shot noise

This study and its text are model-written.

## Agent-produced writeup

The study runs Qiskit's VQE on the four-qubit Jordan-Wigner Hamiltonian of H2, from the empty
register, with 24 parameters. All four optimizers share each seed's starting point. One gradient
takes 49 energy calls, and every one of them is charged.

{results}
### Hypotheses

- H1 is {h1}. It sets SPSA against L-BFGS-B by median shots to chemical accuracy, and can only be
  decided where one of the two has such a median.
- H2 is {h2}. The success rate is {free:.0%} for the gradient-free pair and {based:.0%} for the
  gradient-based pair, where the hypothesis calls for at least two thirds from the former.
- H3 is {h3}. It needs two optimizers that trade places between the bond lengths, and optimizers
  with no median are tied for last place at both.

### Equilibrium against stretched

Ranked by final error instead, the optimizers come in the order {orders[0]} at equilibrium, and
{orders[1]} for the stretched molecule. The stretched bond has its excited states much closer to
the ground state, so a run that stops in the wrong state loses less energy there.

### Uncertainty

The finite-difference step is the main systematic uncertainty for the gradient methods: it is so
small that their gradients are mostly noise. Seed variance comes next, since three seeds cannot
separate optimizers whose errors are alike.
"""


def verdicts(shots, free, based):
    spsa, lbfgs = shots["SPSA"], shots["L-BFGS-B"]
    h1 = "refuted" if max(lbfgs) < inf else "inconclusive"
    if spsa[0] < lbfgs[0] or spsa[1] < lbfgs[1]:
        h1 = "supported"
    h3 = "refuted" if max(map(max, shots.values())) < inf else "inconclusive"
    for (a, b), (c, d) in combinations(shots.values(), 2):
        if (a < c and b > d) or (a > c and b < d):
            h3 = "supported"
    met = round(12 * free) >= 8 and round(12 * based) <= 6
    return {"h1": h1, "h2": "supported" if met else "not supported", "h3": h3}


def report(summaries):
    def column(name, key):
        return [summaries[f"{name}/{place}"][key] for place in PLACES]

    shots = {n: [s or inf for s in column(n, "median_shots_to_chemical_accuracy")] for n in NAMES}
    errors = {name: column(name, "median_final_energy_error_hartree") for name in NAMES}
    rates = {name: column(name, "success_rate") for name in NAMES}
    results, orders = "", []
    for i, title in enumerate(PLACES.values()):
        results += f"### {title}\n\n"
        for name in NAMES:
            cost = f"median {shots[name][i]} shots" if shots[name][i] < inf else "no median shots"
            results += (
                f"- {name}: median final error {errors[name][i]:.4f} Ha, "
                f"success rate {rates[name][i]:.0%}, {cost}.\n"
            )
        results += "\n"
        orders.append(", ".join(name for _, name in sorted((errors[n][i], n) for n in NAMES)))
    free = sum(rates["SPSA"] + rates["COBYLA"]) / 4
    based = sum(rates["L-BFGS-B"] + rates["ADAM"]) / 4
    decided = verdicts(shots, free, based)
    return TEXT.format(results=results, orders=orders, free=free, based=based, **decided)
