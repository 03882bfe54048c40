"""Grade all of q03's candidates from an empty cache, with -n 2 on two cores. Target: under 120 s.

The peer is the floor for any grader that runs the code: each study.py alone, two at a time.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
TARGET_SECONDS = 120
CORES = 2
ENVIRONMENT = {name: text for name, text in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def grade(scratch: Path) -> tuple[float, list[str]]:
    """The seconds that it took, and the candidates' names."""
    results = scratch / "results.json"
    command = [sys.executable, "-m", "pytest", "--sciscore", "tasks/q03", "-n", str(CORES)]
    command += [f"--sciscore-cache-dir={scratch / 'cache'}", f"--sciscore-json={results}"]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=ROOT, env=ENVIRONMENT, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}grading exited with status {done.returncode}")
    (task,) = json.loads(results.read_bytes())["tasks"]
    return seconds, [candidate["name"] for candidate in task["candidates"]]


def run_plainly(scratch: Path, names: list[str]) -> float:
    expectations = tomllib.loads((ROOT / "tasks/q03/task.toml").read_text("utf-8"))["expect"]
    for name in names:
        for layer in (expectations.get(name, {}).get("based_on", name), name):
            shutil.copytree(ROOT / "solutions/q03" / layer, scratch / name, dirs_exist_ok=True)
    one_thread = ENVIRONMENT | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def run(name: str) -> None:
        subprocess.run([sys.executable, "study.py"], cwd=scratch / name, env=one_thread, check=True)

    start = time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(run, names))
    return time.perf_counter() - start


def main() -> int:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    with tempfile.TemporaryDirectory() as folder:
        fresh, names = grade(Path(folder))
        cached, _ = grade(Path(folder))
        plain = run_plainly(Path(folder), names)
    met = fresh < TARGET_SECONDS
    print(f"{len(names)} candidates of q03, two at a time")
    print(f"  their studies alone      {plain:6.1f} s")
    print(f"  graded, cache empty      {fresh:6.1f} s  {fresh / plain:.1f} times the studies alone")
    print(f"  graded again, from cache {cached:6.1f} s")
    print(f"target: under {TARGET_SECONDS} s from an empty cache: {'met' if met else 'missed'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
