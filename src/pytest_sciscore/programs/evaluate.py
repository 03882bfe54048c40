"""Apply one check to one submission, and make one verdict of what it says."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.program import NoEvidence, Program, SecretError
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.verdict import Verdict, show
from pytest_sciscore.task.check import Check

MAX_VERDICTS = 100_000


def evaluate(check: Check, program: Program, run: str, args: Mapping[str, Any]) -> Verdict:
    """The leaf's verdict. Any exception from here is a grader error."""
    if program.refusal:
        return Verdict(0, program.refusal, feedback=program.refusal, no_evidence=True)
    verdicts: list[Verdict] = []
    try:
        # Arguments are copied: a check that changes a list must not change the next grade.
        fresh = {k: deepcopy(v) if isinstance(v, list | dict) else v for k, v in args.items()}
        for verdict in _as_iterable(check.function(Submission(program, run), **fresh)):
            if not isinstance(verdict, Verdict):
                raise TaskFault(f"the check {check.name} gave {show(verdict)}, not a Verdict")
            if len(verdicts) == MAX_VERDICTS:
                raise TaskFault(f"the check {check.name} gave over {MAX_VERDICTS:,} verdicts")
            verdicts.append(verdict)
    except ArtifactError as error:
        said = "failed when run on other inputs" if isinstance(error, SecretError) else str(error)
        lacking = isinstance(error, NoEvidence)
        verdicts.append(Verdict(0, str(error), feedback=said, no_evidence=lacking))
    if not verdicts:
        raise TaskFault(f"the check {check.name} gave no verdict")
    return combine(verdicts)


def combine(verdicts: list[Verdict]) -> Verdict:
    """The lowest score, with everything that was said. The worst comes first."""
    if len(verdicts) == 1:
        return verdicts[0]
    ordered = sorted(verdicts, key=lambda verdict: verdict.score)
    return Verdict(
        ordered[0].score,
        "\n".join(_distinct(verdict.message for verdict in ordered)),
        feedback="\n".join(_distinct(verdict.feedback for verdict in ordered)),
        findings=_distinct(text for verdict in ordered for text in verdict.findings),
        warnings=_distinct(text for verdict in ordered for text in verdict.warnings),
        measurements=[one for verdict in ordered for one in verdict.measurements],
        metrics={name: value for verdict in verdicts for name, value in verdict.metrics.items()},
        facts={name: value for verdict in verdicts for name, value in verdict.facts.items()},
        plots=[plot for verdict in ordered for plot in verdict.plots],
        no_evidence=ordered[0].score < 1 and all(v.no_evidence or v.score == 1 for v in verdicts),
    )


def _as_iterable(returned: Any) -> Iterable[Any]:
    return returned if isinstance(returned, Iterator) else [returned]


def _distinct(texts: Iterable[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text]
