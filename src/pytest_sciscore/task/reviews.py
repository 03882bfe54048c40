"""reviews.toml: scores that people give, kept with the task."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from pytest_sciscore.artifacts import parse_toml
from pytest_sciscore.errors import Invalid, in_file, suggest
from pytest_sciscore.task.decode import decode_section, read_file
from pytest_sciscore.task.schema import Section, Text

FILE = "reviews.toml"


class ReviewEntry(Section, frozen=True, kw_only=True):
    candidate: Text
    leaf: Text
    score: Annotated[float, Meta(ge=0, le=1)]
    reason: Text
    reviewer: Text
    content_hash: Annotated[str, Meta(min_length=8)]
    """The candidate's hash when it was reviewed, or the start of it."""

    def as_toml(self) -> str:
        lines = [f"{name} = {_toml(value)}" for name, value in asdict(self).items()]
        return "\n".join(["[[reviews]]", *lines, ""])


class _ReviewsFile(Section, frozen=True, kw_only=True):
    reviews: tuple[ReviewEntry, ...] = ()


def read_reviews(folder: Path, leaves: Collection[str]) -> dict[tuple[str, str], ReviewEntry]:
    """Reviews by candidate and leaf. Of two for one leaf, the later counts."""
    path = folder / FILE
    if not path.exists():
        return {}
    try:
        reviews = decode_section(read_file(path, parse_toml), _ReviewsFile).reviews
        for i, review in enumerate(reviews):
            if review.leaf not in leaves:
                problem = f'unknown leaf "{review.leaf}". {suggest(review.leaf, leaves)}'
                raise Invalid(f"reviews[{i}].leaf", problem)
    except Invalid as error:
        raise in_file(path, error) from None
    return {(review.candidate, review.leaf): review for review in reviews}


def _toml(value: str | float) -> str:
    # TOML reads JSON's strings and numbers, except that it wants DEL escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
