"""exact_traces against scipy's expm_multiply and QuSpin, at 16 and 20 sites, with equal threads.

The peers get every advantage: the conserved sector, a matrix that is built before their clock
starts, and, for QuSpin, the faster of its two solvers. exact_traces is timed from the instance to
the traces, once its kernels are compiled.
"""

import argparse
import cProfile
import os
import pstats
import time
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--families", nargs="+", default=["square-ising", "disordered-chain"])
parser.add_argument("--sites", nargs="+", type=int, choices=[16, 20], default=[16, 20])
ARGS = parser.parse_args()
# Libraries read these as they are imported.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = str(ARGS.threads)

import numpy as np  # noqa: E402
from quspin.basis import spin_basis_1d  # noqa: E402
from quspin.operators import hamiltonian  # noqa: E402
from quspin.tools.evolution import ExpmMultiplyParallel  # noqa: E402
from scipy.sparse.linalg import expm_multiply  # noqa: E402

from pytest_sciscore.domains.spin import exact_traces  # noqa: E402
from pytest_sciscore.domains.spin.family import read_family  # noqa: E402

TASKS = Path(__file__).parents[1] / "tasks"
TARGETS = {"expm_multiply": 15, "QuSpin": 5}
MAX_ERROR = 1e-9
# One thread's CPU time is its wall time on a quiet machine, and steadier on a busy one.
clock = time.process_time if ARGS.threads == 1 else time.perf_counter


class Peers:
    """One instance as QuSpin builds it. Its site 0 is the highest bit, and a set bit is up."""

    def __init__(self, instance, times):
        n_sites, bits = instance["n_sites"], instance["initial_state"]["bits"]
        basis = spin_basis_1d(n_sites, Nup=bits.count(0) if instance["conserved"] else None)
        couplings = {}
        for value, paulis in instance["terms"]:
            name = "".join(paulis.values()).lower()
            couplings.setdefault(name, []).append([value, *map(int, paulis)])
        quiet = dict.fromkeys(["check_herm", "check_pcon", "check_symm"], False)
        static = list(map(list, couplings.items()))
        self.operator = hamiltonian(static, [], basis=basis, dtype=np.float64, **quiet)
        self.matrix = self.operator.tocsr()
        self.generator = -1j * self.matrix
        self.start = np.zeros(basis.Ns, dtype=complex)
        self.start[basis.index("".join(str(1 - bit) for bit in bits))] = 1
        self.z = 2.0 * (basis.states[:, None] >> np.arange(n_sites)[::-1] & 1) - 1
        self.times = times

    def measure(self, states):
        return np.array([state.real**2 + state.imag**2 for state in states]) @ self.z

    def scipy(self):
        grid = {"start": 0, "stop": self.times[-1], "num": len(self.times)}
        return self.measure(expm_multiply(self.generator, self.start, **grid))

    def quspin_taylor(self):
        step = ExpmMultiplyParallel(self.matrix, a=-1j * self.times[1], dtype=np.complex128)
        states, work = [self.start], np.zeros(2 * len(self.start), dtype=complex)
        for _ in self.times[1:]:
            states.append(step.dot(states[-1], work_array=work, tol=1e-11))
        return self.measure(states)

    def quspin_ode(self):
        options = {"iterate": True, "atol": 1e-12, "rtol": 1e-10}
        return self.measure(self.operator.evolve(self.start, 0, self.times, **options))


def timed(function, repeats):
    best = np.inf
    for _ in range(repeats):
        started = clock()
        result = function()
        best = min(best, clock() - started)
    return best, result


def profile(function):
    """The shares of the two kernels in the time of one call."""
    profiler = cProfile.Profile(clock)
    profiler.runcall(function)
    stats = pstats.Stats(profiler)
    kernels = {"multiply": "applying H", "combine": "summing the series"}
    raw = stats.stats
    spent = {name: row[2] for (file, _, name), row in raw.items() if file.endswith("kernels.py")}
    shares = {text: spent[name] / stats.total_tt for name, text in kernels.items()}
    shares["set-up and measuring"] = 1 - sum(shares.values())
    return ", ".join(f"{share:.0%} {text}" for text, share in shares.items())


def compare(family, n_sites):
    batch = {16: "scored", 20: "probe"}[n_sites]
    instance, times = read_family(TASKS / f"spin-{family}" / "family.toml").cases(batch)[0]
    peers, repeats = Peers(instance, times), 3 if n_sites == 16 else 1
    ours, traces = timed(lambda: exact_traces(instance, times, threads=ARGS.threads), 3 * repeats)
    print(f"{family}, {n_sites} sites, {len(peers.start):,} states: exact_traces {ours:.3f} s")
    routes = {"expm_multiply": [peers.scipy], "QuSpin": [peers.quspin_taylor, peers.quspin_ode]}
    for name, functions in routes.items():
        runs = [timed(function, repeats) for function in functions]
        seconds, other = min(runs, key=lambda run: run[0])
        ratio, error = seconds / ours, np.abs(other - traces).max()
        verdict = "met" if ratio >= TARGETS[name] and error < MAX_ERROR else "MISSED"
        print(
            f"  {name:13} {seconds:7.2f} s {ratio:6.1f}x  difference {error:.0e}  "
            f"target {TARGETS[name]}x under {MAX_ERROR:.0e}: {verdict}"
        )
    print("  profile, one thread:", profile(lambda: exact_traces(instance, times, threads=1)))


if __name__ == "__main__":
    print(f"threads: {ARGS.threads}")
    for n_sites in ARGS.sites:
        for family in ARGS.families:
            compare(family, n_sites)
