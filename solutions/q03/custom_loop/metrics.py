"""What is reported of one run, and of a group of runs."""

from math import inf
from statistics import mean, median


def shots_to_accuracy(energies, shots, fci):
    streak = 0
    for end in range(5, len(energies) + 1):
        streak = streak + 1 if abs(sum(energies[end - 5 : end]) / 5 - fci) <= 1.6e-3 else 0
        if streak == 5:
            return int(shots[end - 1])
    return None


def summary(runs):
    shots = [run["shots_to_chemical_accuracy"] or inf for run in runs]
    errors = [run["final_energy_error_hartree"] for run in runs]
    return {
        "seeds": [run["seed"] for run in runs],
        "success_rate": mean(count < inf for count in shots),
        "median_shots_to_chemical_accuracy": median(shots) if median(shots) < inf else None,
        "median_final_energy_error_hartree": median(errors),
    }
