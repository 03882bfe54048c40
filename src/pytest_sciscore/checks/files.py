"""Checks that a file is there."""

from pytest_sciscore.checks.filenames import files_matching
from pytest_sciscore.comparing.common import Count, Name, counted, fail, some
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.verdict import Verdict
from pytest_sciscore.task.check import check


@check
def file_exists(sub: Submission, *, file: Name, min_bytes: Count = 1) -> Verdict:
    """A file was handed in or written, and is not empty.

    file: its name, or a glob pattern that at least one file must match.
    min_bytes: the least size. 0 accepts an empty file.
    """
    sizes = {name: sub.size(name) for name in files_matching(sub, file)}
    name = max(sizes, key=sizes.__getitem__)
    if sizes[name] >= min_bytes:
        return Verdict(1, f"{some([name])} is there")
    if not sizes[name]:
        return fail(f"{some([name])} is empty")
    return fail(f"{some([name])} has {counted(sizes[name], 'byte')}, want at least {min_bytes:,}")
