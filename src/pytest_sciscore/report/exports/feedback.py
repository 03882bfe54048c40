"""All that a candidate may learn of its own results, and its feedback file.

Outputs meant for candidates are written from a `Disclosure`, never from the results, so what
is not copied there cannot reach them.
"""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pytest_sciscore.report.outline import (
    is_final,
    needed_for_success,
    outcome,
    outline,
    rubric_of,
    strict_success,
    summed,
)
from pytest_sciscore.results.model import CandidateResult, LeafResult, Results, TaskResult
from pytest_sciscore.rubric.tree import Node
from pytest_sciscore.wording import one_line, points_text, printable, strict_text, wrap

WIDTH = 80
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


_UNGRADED = {
    "needs_review": "Waiting for a review.",
    "error": "The grader failed here. That is not your fault, and this leaf is not graded yet.",
    "not_run": "Not graded yet.",
}


class Item(NamedTuple):
    """One line of the mark sheet. `low`, `high` and `possible` are parts of the total."""

    name: str
    description: str
    low: float
    high: float
    possible: float
    passed: bool
    outcome: str
    remarks: list[str]

    @property
    def points(self) -> str:
        return points_text(self.low, self.high, self.possible)


class Disclosure(NamedTuple):
    title: str
    score: float
    score_max: float
    final: bool
    strict_success: bool | None
    """None where it is still open, or would give a hidden leaf away."""
    items: list[Item]


def disclose(task: TaskResult, candidate: CandidateResult) -> Disclosure:
    rubric = rubric_of(task)
    root = outline(rubric, candidate)
    secret = hidden_ids(rubric)
    corrected = {erratum.leaf for erratum in task.errata if erratum.applied}
    items, hidden = [], []
    for branch in root.walk():
        if branch.leaf and branch.node.id in secret:
            hidden.append((branch.node.description, branch.leaf))
        elif branch.leaf:
            name = branch.node.id + " (critical)" * branch.node.critical
            remarks = list(_remarks(branch.leaf, corrected=branch.node.id in corrected))
            items.append(_item(name, branch.node.description, branch.leaf, remarks))
    if task.reveal != "nothing":
        items += [
            _item(f"Hidden leaf {number}", description * (task.reveal == "description"), leaf, [])
            for number, (description, leaf) in enumerate(hidden, 1)
        ]
    elif any(leaf.share for _, leaf in hidden):
        # As one item they say no more than the total already does.
        low, high, possible = summed([leaf for _, leaf in hidden])
        items.append(Item("Hidden leaves", "", low, high, possible, low == possible, "", []))
    telling = task.reveal == "nothing" and any(n.id in secret for n in needed_for_success(rubric))
    return Disclosure(
        f"{task.id}: {task.title}" if task.title else task.id,
        candidate.score,
        candidate.score_max,
        is_final(rubric, candidate),
        None if telling else strict_success(rubric, candidate),
        items,
    )


def hidden_ids(rubric: Node) -> set[str]:
    """The ids of the nodes that are hidden, or lie in a hidden group."""
    return {below.id for node in rubric.walk() if node.hidden for below in node.walk()}


def _item(name: str, description: str, leaf: LeafResult, remarks: list[str]) -> Item:
    passed, meaning = leaf.score == 1, outcome(leaf).meaning
    return Item(name, description, *summed([leaf]), passed, meaning, remarks)


def _remarks(leaf: LeafResult, *, corrected: bool) -> Iterator[str]:
    review = leaf.review if leaf.review and not leaf.review.stale else None
    if leaf.score is None:
        yield _UNGRADED[outcome(leaf).name]
    elif review:
        instead = "" if review.overrides is None else ", in place of the check's score"
        yield f"Reviewed by {review.reviewer}{instead}: {review.reason}"
    elif leaf.feedback:
        yield leaf.feedback
    if leaf.labels:
        yield f"Labels: {', '.join(leaf.labels)}"
    if corrected:
        yield "An erratum corrects the published rubric here."


def feedback(results: Results) -> dict[str, str]:
    """Each candidate's text, by name. A name that is in several tasks gets them all."""
    sections: dict[str, list[str]] = defaultdict(list)
    for task in results.tasks:
        for candidate in task.candidates:
            sections[candidate.name].append("\n".join(_section(disclose(task, candidate))))
    return {
        name: "\n\n".join([f"Feedback for {one_line(name)}", *texts]) + "\n"
        for name, texts in sections.items()
    }


def file_names(names: Iterable[str]) -> dict[str, str]:
    """A file name for each candidate that is safe and distinct on every common file system.

    A name that had to be changed, or that differs from another only in case, gets `~` and a
    hash of itself. No other file name holds a `~`.
    """
    stems = {name: _stem(name) for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    files = {}
    for name, stem in stems.items():
        if stem != name or uses[stem.casefold()] > 1:
            stem += "~" + hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]
        files[name] = stem + ".txt"
    return files


def summary(view: Disclosure) -> str:
    text = f"Score: {points_text(view.score, view.score_max, 1.0)}"
    if view.strict_success is not None:
        text += f", {strict_text(view.strict_success)}"
    return text if view.final else f"{text}\nNOT FINAL: some leaves are not graded yet."


def _section(view: Disclosure) -> Iterator[str]:
    yield one_line(view.title)
    yield "=" * WIDTH
    yield summary(view)
    for item in view.items:
        yield ""
        yield f"{one_line(item.name)}  {item.points}  {item.outcome}".rstrip()
        for text, margin in [(item.description, "    "), *((r, "    > ") for r in item.remarks)]:
            if text:
                yield from (margin + line for line in wrap(printable(text), WIDTH - len(margin)))


def _stem(name: str) -> str:
    stem = re.sub(r"[^\w .-]", "_", unicodedata.normalize("NFKC", name))
    stem = stem.encode()[:160].decode(errors="ignore").strip(" .-") or "candidate"
    return "_" + stem if _DEVICE.match(stem) else stem
