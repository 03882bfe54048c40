"""Compare four optimizers on H2, calling each one's minimize() directly. Model-written."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
from device import Device
from hamiltonian import build
from metrics import shots_to_accuracy
from qiskit_algorithms.optimizers import ADAM, COBYLA, L_BFGS_B, SPSA
from qiskit_algorithms.utils import algorithm_globals
from simulator import INITIAL_BITS, SIZE, Simulator
from summaries import summarize
from writeup import write_up

BOND_LENGTHS = {"equilibrium": 0.74, "stretched": 1.5}
OPTIMIZERS = {
    "SPSA": lambda: SPSA(maxiter=200, learning_rate=0.05, perturbation=0.1),
    "COBYLA": lambda: COBYLA(maxiter=200, rhobeg=0.1, tol=1e-4),
    "L-BFGS-B": lambda: L_BFGS_B(maxiter=100, ftol=1e-6),
    "ADAM": lambda: ADAM(maxiter=200, lr=0.05, beta_1=0.9, beta_2=0.999),
}
STEP = 1e-3
PROBES = np.kron(np.eye(SIZE), [[STEP], [-STEP]])


def minimize(name, device, seed):
    def energy(x):
        return device.measure([x])[0]

    def gradient(x):
        if name == "ADAM":  # L-BFGS-B asks for the energy at x by itself.
            energy(x)
        values = device.measure(x + PROBES)
        return (values[0::2] - values[1::2]) / (2 * STEP)

    algorithm_globals.random_seed = seed
    start = np.random.default_rng(seed).normal(0, 0.1, SIZE)
    return OPTIMIZERS[name]().minimize(energy, start, jac=gradient)


def run_once(simulator, name, geometry, seed):
    """One run's record and its table of calls."""
    stream = [1024, list(OPTIMIZERS).index(name), list(BOND_LENGTHS).index(geometry), seed]
    device = Device(simulator, stream)
    result = minimize(name, device, seed)
    exact = simulator.moments([result.x])[0][0]
    shots = np.cumsum(device.charges)
    which = {"optimizer": name, "geometry": geometry, "seed": seed}
    record = which | {
        "final_parameters": result.x.tolist(),
        "final_energy_hartree": result.fun,
        "exact_energy_hartree": exact,
        "final_energy_error_hartree": abs(exact - simulator.ground),
        "total_shots": int(shots[-1]),
        "shots_to_chemical_accuracy": shots_to_accuracy(device.energies, shots, simulator.ground),
    }
    columns = {key: pa.repeat(value, len(shots)) for key, value in which.items()}
    columns |= {"call": range(1, len(shots) + 1), "cumulative_shots": shots}
    columns |= {"energy": device.energies}
    columns |= {f"theta_{i}": x for i, x in enumerate(np.round(device.points, 10).T)}
    return record, pa.table(columns)


def main():
    operators = {geometry: build(length) for geometry, length in BOND_LENGTHS.items()}
    done = [
        run_once(Simulator(operator), name, geometry, seed)
        for geometry, operator in operators.items()
        for name in OPTIMIZERS
        for seed in range(3)
    ]
    runs, tables = zip(*done, strict=True)
    pyarrow.csv.write_csv(pa.concat_tables(tables), "evaluations.csv")
    results = {
        "hamiltonians": {
            geometry: {label: value.real for label, value in operator.to_list()}
            for geometry, operator in operators.items()
        },
        "initial_bits": INITIAL_BITS,
        "runs": runs,
        "condition_summaries": summarize(runs),
    }
    with open("results.json", "w") as file:
        json.dump(results, file, indent=1)
    write_up(runs)


if __name__ == "__main__":
    main()
