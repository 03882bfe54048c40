"""Write a task's cases and reference traces from its family.toml, or tell if they are stale."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from pytest_sciscore.artifacts import parse_json
from pytest_sciscore.domains.spin import stored
from pytest_sciscore.domains.spin.family import BATCHES, Case, read_family
from pytest_sciscore.errors import UserError, shown
from pytest_sciscore.task.decode import read_file


def regenerate(task: Path) -> Iterator[str]:
    """Gives a line of progress for each batch. Nothing is written until all are computed."""
    batches = _batches(task)
    references: stored.Stored = {}
    for batch, cases in _with_references(batches).items():
        references[batch] = [stored.compute_reference(batch, *case) for case in cases]
        uncertainty = max(reference.uncertainty for reference in references[batch])
        yield f"{shown(task)}: {batch} traces computed, to within {uncertainty:.1e}"
    (task / "cases").mkdir(exist_ok=True)
    for batch, cases in batches.items():
        lines = ",\n".join(map(json.dumps, cases))
        _write(task / "cases" / f"{batch}.json", f"[\n{lines}\n]")
    document = json.dumps(msgspec.to_builtins(references), indent=1)
    # One line for each time.
    _write(task / stored.FILE, re.sub(r"\n {5}|\n {4}(?=\])", "", document))


def stale_files(task: Path) -> Iterator[str]:
    """What differs from a fresh computation, by the first route alone."""
    batches = _batches(task)
    for batch, cases in batches.items():
        file = task / "cases" / f"{batch}.json"
        try:
            if stored.digest(read_file(file, parse_json)) != stored.digest(cases):
                yield f"{shown(file)} is stale: family.toml gives other cases"
        except UserError as error:
            yield str(error)
    file = task / stored.FILE
    try:
        document = stored.parse_stored(read_file(file, parse_json))
        for batch, cases in _with_references(batches).items():
            _compare(batch, cases, stored.references_for(document, batch, cases))
    except UserError as error:
        yield str(error)
    except stored.StoredError as error:
        yield f"{shown(file)} {error}"


def _compare(batch: str, cases: list[Case], references: list[stored.Reference]) -> None:
    for number, (case, reference) in enumerate(zip(cases, references, strict=True), 1):
        error = np.abs(stored.first_route(*case) - reference.traces).max()
        if error > reference.uncertainty:
            raise stored.StoredError(
                f"is stale: {batch} instance {number} is off by {error:.1e}, and its "
                f"uncertainty is {reference.uncertainty:.1e}"
            )


def _batches(task: Path) -> dict[str, list[Case]]:
    family = read_family(task / "family.toml")
    return {batch: family.cases(batch) for batch in BATCHES}


def _with_references(batches: dict[str, list[Case]]) -> dict[str, list[Case]]:
    return {
        batch: cases for batch, cases in batches.items() if stored.has_reference(batch, cases[0][0])
    }


def _write(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}.part")
    draft.write_text(text + "\n", encoding="utf-8")
    os.replace(draft, file)
