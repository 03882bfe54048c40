"""Compare two 1 GiB HDF5 files, against h5py with numpy.allclose on whole arrays.

Each turn is a process of its own, timed from its start, and the best of three counts. Targets: at
most 1.5 times the peer's time, in under 400 MiB.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

FIELDS, SHAPE = ("density", "energy"), (8192, 8192)
OURS = """
from pytest_sciscore.testing import run_check
print(run_check("files_match", "got", reference="want", file="state.h5", rtol=1e-9).score == 1)
"""
PEER = """
import h5py, numpy as np
with h5py.File("got/state.h5") as got, h5py.File("want/state.h5") as want:
    print(all([np.allclose(got[name][...], want[name][...], 1e-9, 0) for name in want]))
"""
PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def write_files(root):
    """The two sides differ in their last digits, so that equal bytes are no short cut."""
    for side, factor in (("want", 1), ("got", 1 + 1e-12)):
        (root / side).mkdir()
        rng = np.random.default_rng(0)
        with h5py.File(root / side / "state.h5", "w") as file:
            for name in FIELDS:
                file[name] = (1 + rng.random(SHAPE)) * factor


def turn(code, root):
    started = time.perf_counter()
    agree, kib = subprocess.check_output([sys.executable, "-c", code + PEAK], cwd=root).split()
    return agree == b"True", time.perf_counter() - started, int(kib) / 1024


def main():
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        write_files(root)
        turns = np.array([[turn(code, root) for code in (OURS, PEER)] for _ in range(3)])
        (agree, ours, mib), (peer_agrees, theirs, their_mib) = turns.min(axis=0)
        with h5py.File(root / "got/state.h5", "r+") as file:
            file[FIELDS[-1]][-1, -1] += 1e-6
        still_agree, slower, more_mib = turn(OURS, root)
    assert (agree, peer_agrees, still_agree) == (True, True, False)
    print(f"files_match: {ours:.2f} s, {mib:.0f} MiB; h5py: {theirs:.2f} s, {their_mib:.0f} MiB")
    print(f"with one wrong value: {slower:.2f} s, {more_mib:.0f} MiB")
    met = ours <= 1.5 * theirs and max(mib, more_mib) < 400
    print(f"{ours / theirs:.2f} of the peer's time. Targets: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
