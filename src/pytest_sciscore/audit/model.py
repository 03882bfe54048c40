"""What an audit found, as `sciscore audit --json` writes it. See docs/reference/audit.md."""

from typing import Literal, get_args

from msgspec import Struct

from pytest_sciscore.rubric.scoring import Rule

Kind = Literal[
    "grader_error",
    "rejects_truth",
    "disputed_key",
    "accepts_mistake",
    "cannot_fail",
    "vacuous_tolerance",
    "too_brittle",
    "unstable",
    "untested",
]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Finding(Struct):
    kind: Kind
    leaf: str
    """Empty if it is about the whole task."""
    message: str
    reason: str = ""
    """Why the author accepts it."""


class Headroom(Struct, kw_only=True):
    """The measurement on which right answers come nearest to failing. None is not finite."""

    what: str
    honest_error: float | None
    tolerance: float | None
    mistake: str = ""
    """The wrong answer that comes nearest to passing."""
    mistake_error: float | None = None
    mistake_distance: float | None = None
    """Its error, in tolerances."""


class LeafAudit(Struct, kw_only=True):
    id: str
    check: str
    mutants: int = 0
    """The wrong answers that it was shown."""
    caught: int = 0
    skipped: int = 0
    """The mutants that there was no time for."""
    headroom: Headroom | None = None


class Audit(Struct, kw_only=True):
    schema: int = 1
    task: str
    as_published: bool
    aggregate: Rule
    findings: list[Finding]
    accepted: list[Finding]
    warnings: list[str]
    honest: list[str]
    leaves: list[LeafAudit]
    unchecked_leaves: list[str]
    nothing_score: float
    best_honest_score: float | None
    survivors: list[str]
    """Mutants that lose no marks."""
    unread: list[str]
    """Parts of the files that no leaf reads."""
    ranking_changes: list[tuple[str, str]]
    """Pairs of candidates: the first leads under the task's rule, the second under the other."""
