"""Starts the candidate's study, and stops it at its first call of a Qiskit optimizer."""

import os
import runpy
import signal
import sys

from qiskit_algorithms.optimizers import ADAM, COBYLA, L_BFGS_B, SPSA

MARK, STUDY = os.path.abspath("optimizer-called"), os.getpid()


def stop(*args, **keywords):
    open(MARK, "w").close()
    os.kill(STUDY, signal.SIGUSR1)  # This may be one of its workers.
    os._exit(0)


signal.signal(signal.SIGUSR1, lambda *_: os._exit(0))
for optimizer in (ADAM, COBYLA, L_BFGS_B, SPSA):
    optimizer.minimize = stop
sys.argv = ["study.py"]
runpy.run_path("study.py", run_name="__main__")
