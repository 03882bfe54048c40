"""Four optimizers on four-qubit H2, through qiskit_algorithms.VQE. Model-written."""

import itertools
import json
from functools import partial
from pathlib import Path

import numpy as np
from estimator import SHOTS, Compiled, LoggingEstimator
from hamiltonian import build
from qiskit.circuit.library import efficient_su2
from qiskit_algorithms import VQE, optimizers
from qiskit_algorithms.utils import algorithm_globals
from report import report

NAMES = ["SPSA", "COBYLA", "L-BFGS-B", "ADAM"]
GEOMETRIES = [("equilibrium", 0.74), ("stretched", 1.5)]
SEEDS = [0, 1, 2]
ANSATZ = efficient_su2(4, reps=2, entanglement="linear")


def central_difference(fun, x, *, with_centre, step=0.001):
    points = [x] if with_centre else []
    for shift in step * np.eye(len(x)):
        points += [x + shift, x - shift]
    above, below = fun(np.array(points))[-2 * len(x) :].reshape(-1, 2).T
    return (above - below) / (2 * step)


def optimizer_for(name):
    if name == "SPSA":
        return optimizers.SPSA(maxiter=200, learning_rate=0.05, perturbation=0.1)
    if name == "COBYLA":
        return optimizers.COBYLA(maxiter=200, rhobeg=0.1, tol=1e-4)
    if name == "ADAM":
        inner = optimizers.ADAM(maxiter=200, lr=0.05, beta_1=0.9, beta_2=0.999)
    else:
        inner = optimizers.L_BFGS_B(maxiter=100, ftol=1e-6)

    def minimizer(fun, x0, jac, bounds):
        gradient = partial(central_difference, fun, with_centre=name == "ADAM")
        return inner.minimize(fun, x0, jac=gradient, bounds=bounds)

    return minimizer


def first_success(energies, fci):
    """The call that ends five good windows in a row, or None."""
    good = np.abs(np.convolve(energies, np.ones(5) / 5, "valid") - fci) <= 0.0016
    starts = np.flatnonzero(np.convolve(good, np.ones(5), "valid") == 5)
    return int(starts[0]) + 9 if len(starts) else None


def solve(operator, compiled, name, seed, generator):
    estimator = LoggingEstimator(compiled, generator)
    start = np.random.default_rng(seed).normal(scale=0.1, size=ANSATZ.num_parameters)
    algorithm_globals.random_seed = seed
    vqe = VQE(estimator, ANSATZ, optimizer_for(name), initial_point=start)
    result = vqe.compute_minimum_eigenvalue(operator)
    fci = np.linalg.eigvalsh(operator.to_matrix()).min()
    exact = compiled.exact(result.optimal_point)
    call = first_success([energy for energy, _ in estimator.log], fci)
    return estimator.log, {
        "final_parameters": list(result.optimal_point),
        "final_energy_hartree": float(result.eigenvalue),
        "exact_energy_hartree": exact,
        "final_energy_error_hartree": abs(exact - fci),
        "total_shots": SHOTS * len(estimator.log),
        "shots_to_chemical_accuracy": call and SHOTS * call,
    }


def summarize(runs):
    shots = np.array([run["shots_to_chemical_accuracy"] or np.inf for run in runs])
    middle = np.median(shots)
    return {
        "seeds": SEEDS,
        "success_rate": np.isfinite(shots).mean(),
        "median_shots_to_chemical_accuracy": int(middle) if np.isfinite(middle) else None,
        "median_final_energy_error_hartree": np.median(
            [run["final_energy_error_hartree"] for run in runs]
        ),
    }


def main(log_file):
    results = {"initial_bits": "0000", "hamiltonians": {}, "runs": [], "condition_summaries": {}}
    thetas = [f"theta_{i}" for i in range(ANSATZ.num_parameters)]
    header = ["geometry", "optimizer", "seed", "call", *thetas, "energy", "cumulative_shots"]
    row = "%s,%s,%d,%d," + "%.10f," * len(thetas) + "%.9f,%d\n"
    print(*header, sep=",", file=log_file)
    for g, (geometry, length) in enumerate(GEOMETRIES):
        operator = build(length)
        compiled = Compiled(ANSATZ, operator)
        results["hamiltonians"][geometry] = {p: c.real for p, c in operator.to_list()}
        for (o, name), seed in itertools.product(enumerate(NAMES), SEEDS):
            generator = np.random.default_rng([1024, o, g, seed])
            log, run = solve(operator, compiled, name, seed, generator)
            results["runs"].append({"optimizer": name, "geometry": geometry, "seed": seed, **run})
            for call, (energy, angles) in enumerate(log, 1):
                log_file.write(row % (geometry, name, seed, call, *angles, energy, call * SHOTS))
    for key, runs in itertools.groupby(results["runs"], "{0[optimizer]}/{0[geometry]}".format):
        results["condition_summaries"][key] = summarize(list(runs))
    Path("results.json").write_text(json.dumps(results))
    Path("submission").mkdir(exist_ok=True)
    Path("submission/README.md").write_text(report(results["condition_summaries"]), "utf-8")


if __name__ == "__main__":
    with open("evaluations.csv", "w") as file:
        main(file)
