"""Write the cases and the reference traces of spin tasks, each from its family.toml."""

import argparse
import sys
from pathlib import Path

from pytest_sciscore.domains.spin.stored import REGENERATE, regenerate, stale_files
from pytest_sciscore.domains.spin.system import InstanceError
from pytest_sciscore.errors import UserError


def main() -> int:
    parser = argparse.ArgumentParser(prog=REGENERATE, description=__doc__)
    parser.add_argument("tasks", nargs="+", type=Path, metavar="TASK", help="a task's folder")
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if stale")
    args = parser.parse_args()
    status = 0
    for task in args.tasks:
        try:
            status = max(status, _check(task) if args.check else _regenerate(task))
        except UserError as error:
            print(error, file=sys.stderr)
            status = 4
        except (InstanceError, OSError) as error:
            print(f"{task}: {error}", file=sys.stderr)
            status = 4
    return status


def _check(task: Path) -> int:
    problems = list(stale_files(task))
    ending = f"Run: {REGENERATE} {task}" if problems else f"{task}: up to date"
    print(*problems, ending, sep="\n")
    return int(bool(problems))


def _regenerate(task: Path) -> int:
    for line in regenerate(task):
        print(line, flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
