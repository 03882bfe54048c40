"""Checks that a file is there."""

from pytest_sciscore.checks.common import Count, Name, counted, fail, some
from pytest_sciscore.rubric.verdict import Verdict
from pytest_sciscore.task.api import check
from pytest_sciscore.task.submission import Files, Submission


@check
def file_exists(sub: Submission, *, file: Name, min_bytes: Count = 1) -> Verdict:
    """A file was handed in or written, and is not empty.

    file: its name, or a glob pattern that at least one file must match.
    min_bytes: the least size. 0 accepts an empty file.
    """
    sizes = {name: sub.size(name) for name in matching(sub, file)}
    name = max(sizes, key=sizes.__getitem__)
    if sizes[name] >= min_bytes:
        return Verdict(1, f"{some([name])} is there")
    if not sizes[name]:
        return fail(f"{some([name])} is empty")
    return fail(f"{some([name])} has {counted(sizes[name], 'byte')}, want at least {min_bytes:,}")


def matching(files: Files, pattern: str) -> list[str]:
    """The files that a pattern matches. If none does, itself: reading it then says why."""
    is_glob = any(mark in pattern for mark in "*?[")
    return (files.names(pattern) if is_glob and not files.exists(pattern) else []) or [pattern]
