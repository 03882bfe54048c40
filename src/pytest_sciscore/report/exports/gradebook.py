"""A CSV gradebook: a row for each task and candidate, and a column for each leaf."""

import csv
import io
import re
from collections.abc import Iterator

from pytest_sciscore.report.outline import is_final, rubric_of, strict_success
from pytest_sciscore.results.model import CandidateResult, Results, TaskResult
from pytest_sciscore.rubric.tree import Node
from pytest_sciscore.wording import one_line

Row = dict[str, str | float | None]

COLUMNS = ("task", "candidate", "status", "score", "score_min", "score_max", "strict_success")

# A spreadsheet runs a cell that starts like this. In some locales a semicolon starts a cell too.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def gradebook(results: Results) -> str:
    """`score` is empty unless it is final, so that a lower bound is never imported as a grade."""
    rows = [row for task in results.tasks for row in _rows(results, task)]
    names = dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)])
    header = sorted(names, key=lambda name: (":" in name, name.startswith("leaf:")))
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(_cell, header))
    writer.writerows([_cell(row.get(name)) for name in header] for row in rows)
    text = buffer.getvalue()
    # Without a byte order mark, Excel garbles names that are not ASCII.
    return text if text.isascii() else "\ufeff" + text


def _rows(results: Results, task: TaskResult) -> Iterator[Row]:
    rubric = rubric_of(task)
    prefix = f"leaf:{task.id}/" if len(results.tasks) > 1 else "leaf:"
    roster: dict[str, Row] = {
        attempt.candidate: {"agent": attempt.agent, "model": attempt.model}
        for attempt in task.attempts
    }
    for candidate in task.candidates:
        row = {"task": task.id, **_grade(rubric, candidate), **roster.pop(candidate.name, {})}
        row |= {f"metric:{name}": value for name, value in candidate.metrics.items()}
        row |= {f"fact:{name}": value for name, value in candidate.facts.items()}
        yield row | {prefix + leaf.id: leaf.score for leaf in candidate.leaves}
    if results.shard is None:
        for name, who in roster.items():
            yield {"task": task.id, "candidate": name, "status": "missing", **who}


def _grade(rubric: Node, candidate: CandidateResult) -> Row:
    final, strict = is_final(rubric, candidate), strict_success(rubric, candidate)
    return {
        "candidate": candidate.name,
        "status": "final" if final else "incomplete",
        "score": candidate.score if final else None,
        "score_min": candidate.score,
        "score_max": candidate.score_max,
        "strict_success": None if strict is None else int(strict),
        "labels": " ".join(candidate.labels),
    }


def _cell(value: str | float | None) -> str | float | None:
    return _FORMULA.sub(r"\1'", one_line(value)) if isinstance(value, str) else value
