"""Time one pytest run, and print a figure against its target."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).parents[2]
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mib: float
    """The most that pytest's own process held, sampled ten times a second."""
    counts: str
    """pytest's last line, less its time."""


def time_pytest(*args, cwd):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *map(str, args)]
    with tempfile.TemporaryFile("w+") as out:
        started, used, peak = time.perf_counter(), _children_cpu(), 0
        process = psutil.Popen(command, cwd=cwd, env=ENV, stdout=out, stderr=out)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
                process.wait(0.1)
        seconds = time.perf_counter() - started
        out.seek(0)
        text = out.read()
    if process.returncode not in (0, 1):
        sys.exit(f"pytest exited with {process.returncode}:\n{text[-3000:]}")
    counts = text.splitlines()[-1].rpartition(" in ")[0]
    return Cost(seconds, _children_cpu() - used, peak / 2**20, counts)


def _children_cpu():
    times = os.times()
    return times.children_user + times.children_system


def call(*command, cwd=None):
    subprocess.run(list(map(str, command)), cwd=cwd, env=ENV, check=True)


def in_parallel(work, items, workers):
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def show(what, figures, target, met):
    print(f"{what}\n  {figures}\n  target: {target}: {'met' if met else 'MISSED'}", flush=True)
