"""An audit as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_sciscore.audit.model import Audit, Finding, LeafAudit
from pytest_sciscore.wording import clip_middle, columns, one_line, printable, wrap
from pytest_sciscore.wording import count as counted

_LISTED = 8
_MOST_RANKED, _MOST_EXPLAINED = 25, 3
_SHARED_PROCESS = (
    "Tests run in the candidate's own process, where code that sets out to can tamper with them. "
    "returns_match, and tests in a later run, cannot be reached that way."
)
_HEADER = ("leaf", "caught", "honest error", "tolerance", "nearest mistake")


def render(audit: Audit, width: int) -> Iterator[str]:
    honest = _some(audit.honest) or "none"
    title = f"{audit.task}{' as published' * audit.as_published}: right solutions: {honest}"
    yield from _wrapped("", title, width)
    if audit.leaves:
        yield ""
        yield from _table([_HEADER, *map(_row, audit.leaves)], width)
    yield ""
    for label, text in _facts(audit):
        yield from _wrapped(f"{label:<20}", text, width)
    yield from [""] * bool(audit.warnings)
    for text in audit.warnings:
        yield from _wrapped("warning: ", text, width)
    for finding in audit.accepted:
        yield from _finding("accepted: ", finding, width)
    for finding in audit.findings:
        yield from _finding("", finding, width)
    yield from _ending([audit], width)


def render_many(audits: Sequence[Audit], width: int, *, verbose: bool) -> Iterator[str]:
    """They come with the weakest first."""
    weak = [one for one in audits if one.findings]
    ranked = weak if verbose else weak[:_MOST_RANKED]
    rows = [("task", "slips caught", "findings")]
    for one in ranked:
        caught = f"{one.code.caught}/{one.code.tried}" if one.code and one.code.tried else "-"
        rows.append((one.task, caught, ", ".join(dict.fromkeys(x.kind for x in one.findings))))
    yield f"{len(weak):,} of {counted(len(audits), 'task')} have findings"
    yield from ["", *_table([*rows], width)] * bool(weak)
    yield from [f"and {len(weak) - len(ranked):,} more"] * (len(weak) > len(ranked))
    for one in weak if verbose else weak[:_MOST_EXPLAINED]:
        for finding in one.findings:
            yield from _finding(f"{one.task}: ", finding, width)
    if not verbose and len(weak) > _MOST_EXPLAINED:
        yield from ["", "For the others' findings, audit one task, or add -v or --json."]
    yield from _ending(audits, width)


def _ending(audits: Sequence[Audit], width: int) -> Iterator[str]:
    if any(one.shares_process for one in audits):
        yield from ["", *_wrapped("note: ", _SHARED_PROCESS, width)]
    found, accepted = sum(len(x.findings) for x in audits), sum(len(x.accepted) for x in audits)
    yield ""
    count = counted(found, "finding") if found else "no findings"
    yield count + f", {accepted} accepted" * bool(accepted)


def _facts(audit: Audit) -> Iterator[tuple[str, str]]:
    best, other = audit.best_honest_score, "flat" if audit.aggregate == "tree" else "tree"
    yield "doing nothing", f"{audit.nothing_score:.2f}"
    yield "best honest score", "unknown" if best is None else f"{best:.2f}"
    yield "surviving mutants", _some(audit.survivors, "; ") or "none"
    if skipped := sum(leaf.skipped for leaf in audit.leaves):
        yield "not tried", f"{counted(skipped, 'mutant')} on slow leaves (+). See --seconds."
    if (code := audit.code) and (code.tried or code.skipped):
        late = f"; {code.skipped:,} more not tried (see --seconds)" * bool(code.skipped)
        yield "slips in the code", f"{code.caught:,} of {code.tried:,} caught{late}"
        yield from [("may be harmless", _some(code.unproven, "; "))] * bool(code.unproven)
    if audit.unread:
        yield "read by no leaf", _some(audit.unread, "; ")
    yield "without a check", _some(audit.unchecked_leaves) or "none"
    swaps = [f"{second} would overtake {first}" for first, second in audit.ranking_changes]
    yield f"under {other} scoring", _some(swaps, "; ") or "no two candidates change places"


def _row(leaf: LeafAudit) -> tuple[str, ...]:
    caught = f"{leaf.caught}/{leaf.mutants}{'+' * bool(leaf.skipped)}" if leaf.mutants else "-"
    room = leaf.headroom
    if room is None:
        return leaf.id, caught, "", "", ""
    times = f" ({_times(room.mistake_distance)}x)" if room.mistake_distance else ""
    mistake = room.mistake and f"{_number(room.mistake_error)}{times} {room.mistake}"
    return leaf.id, caught, _number(room.honest_error), _number(room.tolerance), mistake


def _table(rows: list[tuple[str, ...]], width: int) -> Iterator[str]:
    cells = [
        [clip_middle(one_line(cell), max(24, width // 3)) for cell in row[:-1]] for row in rows
    ]
    widths = [max(columns(row[at]) for row in cells) for at in range(len(cells[0]))]
    for row, whole in zip(cells, rows, strict=True):
        gaps = [" " * (room - columns(cell)) for cell, room in zip(row, widths, strict=True)]
        line = "  ".join([row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:]), ""])
        yield (line + clip_middle(one_line(whole[-1]), max(16, width - columns(line)))).rstrip()


def _finding(lead: str, finding: Finding, width: int) -> Iterator[str]:
    yield ""
    yield one_line(lead + ": ".join(filter(None, [finding.kind, finding.leaf])))
    yield from _wrapped("  ", finding.message, width)
    if finding.reason:
        yield from _wrapped("  reason: ", finding.reason, width)


def _wrapped(lead: str, text: str, width: int) -> Iterator[str]:
    lead = lead if not lead or lead.endswith(" ") else lead + " "
    for number, line in enumerate(wrap(printable(text), width - len(lead))):
        yield (" " * len(lead) if number else lead) + line


def _some(names: Sequence[str], between: str = ", ") -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return between.join(map(one_line, names[:_LISTED])) + more


def _times(distance: float) -> str:
    return f"{distance:,.0f}" if 10 <= distance < 1e5 else f"{distance:.2g}"


def _number(value: float | None) -> str:
    return "inf" if value is None else f"{value:.2g}"
