"""The exit status that a grading earns. The numbers are pytest's."""

from enum import IntEnum

from pytest_sciscore.results.model import Results


class ExitStatus(IntEnum):
    OK = 0
    FELL_SHORT = 1
    INTERRUPTED = 2
    GRADER_ERROR = 3
    USAGE_ERROR = 4


def exit_status(results: Results, *, stopped_early: bool = False) -> ExitStatus:
    """What the gates and the grader's faults decide. After a stop at -x, no leaf is lost."""
    if results.interrupted:
        return ExitStatus.INTERRUPTED
    if any(
        leaf.status == "error" or (leaf.lost and not stopped_early) for leaf in results.leaves()
    ):
        return ExitStatus.GRADER_ERROR
    return ExitStatus.OK if all(gate.passed for gate in results.gates) else ExitStatus.FELL_SHORT
