"""PRIORS, and the size of the source. These check what is declared, not that it is true."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta

from pytest_sciscore.artifacts import ArtifactError
from pytest_sciscore.checks.arguments import Name, NameList
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.verdict import Verdict, fail, show
from pytest_sciscore.running.files import CLUTTER
from pytest_sciscore.task.check import check
from pytest_sciscore.wording import clip
from pytest_sciscore.wording import count as counted

_KEYS = {
    "family": (str, "the method's name"),
    "parameters": (dict, "a dict"),
    "notes": (str, "text on its approximations and costs"),
}
_SEED_KEY = re.compile(r"(?<![A-Za-z])(?i:seeds?|random_state)(?![a-z])|[a-z]Seeds?(?![a-z])")


@check(needs_run=True)
def priors_well_formed(sub: Submission) -> Verdict:
    """PRIORS is a dict with a family, parameters and notes. The family is shown as `method`."""
    priors = _first_priors(sub)
    family = priors.get("family")
    facts = {"method": clip(" ".join(family.split()))} if isinstance(family, str) else {}
    problems = []
    for key, (kind, wanted) in _KEYS.items():
        value = priors.get(key)
        if key not in priors:
            problems.append(f'PRIORS has no "{key}", want {wanted}')
        elif not isinstance(value, kind) or (isinstance(value, str) and not value.strip()):
            problems.append(f'PRIORS["{key}"] is {show(value)}, want {wanted}')
    if problems:
        return fail("\n".join(problems), facts=facts)
    return Verdict(1, f"PRIORS declares {show(family)}", facts=facts)


@check(needs_run=True)
def priors_declare_seeds(sub: Submission) -> Verdict:
    """PRIORS has a key such as `seed`, `seeds` or `solver_seed`, at any depth."""
    entries = list(_seed_entries(_first_priors(sub)))
    if not entries:
        return fail(
            'PRIORS declares no seeds. Add "seeds" to its parameters: a list of whole numbers, '
            "or [] if the method draws no random numbers"
        )
    key, value = max(entries, key=lambda entry: _is_seed(entry[1]))
    declared = f"PRIORS declares {clip(key)} = {show(value)}"
    if not _is_seed(value):
        return fail(f"{declared}, want whole numbers, or [] for none")
    return Verdict(1, declared)


@check(needs_run=True)
def priors_agree(sub: Submission, *, runs: NameList) -> Verdict:
    """PRIORS is the same in every batch.

    runs: the gated batches. Another counts only if it ended cleanly, so that its failure gates
        nothing.
    """
    batches = [*runs, *(name for name in sub.run_names if name not in runs and sub.run(name).ok)]
    first, *others = (sub.run(name).constant("PRIORS") for name in batches)
    for name, other in zip(batches[1:], others, strict=True):
        if difference := _difference(first, other, "PRIORS"):
            where, one, two = difference
            return fail(
                f"{where} is {one} in the batch {batches[0]} and {two} in {name}. Declare one "
                "rule that covers every size, and leave PRIORS unchanged"
            )
    return Verdict(1, f"PRIORS is the same in the batches {', '.join(batches)}")


@check
def source_within_cap(
    sub: Submission, *, file: Name, max_bytes: Annotated[int, Meta(ge=1)]
) -> Verdict:
    """Everything handed in, helpers and weights included, is within a size cap.

    file: the file that must be among them.
    max_bytes: the cap. Caches and version control do not count, since no run sees them.
    """
    files = sub.submitted
    sizes = {file: files.size(file)}
    sizes |= {n: files.size(n) for n in files.names() if CLUTTER.isdisjoint(n.split("/"))}
    total, largest = sum(sizes.values()), max(sizes, key=sizes.__getitem__)
    if not sizes[file]:
        return fail(f"{file} is empty")
    if total > max_bytes:
        return fail(
            f"the source has {total:,} bytes, want at most {max_bytes:,}. "
            f"The largest file is {clip(largest)}, with {sizes[largest]:,}"
        )
    return Verdict(1, f"the source has {counted(total, 'byte')}, within {max_bytes:,}")


def _first_priors(sub: Submission) -> dict[str, Any]:
    """From the first batch that has it, so that one overrun does not lose the declaration."""
    errors = []
    for name in sub.run_names:
        try:
            priors = sub.run(name).constant("PRIORS")
        except ArtifactError as error:
            errors.append(error)
            continue
        if not isinstance(priors, dict):
            raise ArtifactError(f"PRIORS is {show(priors)}, want a dict")
        return priors
    raise errors[0]


def _seed_entries(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from ((key, part) for key, part in value.items() if _SEED_KEY.search(key))
        value = list(value.values())
    if isinstance(value, list):
        for part in value:
            yield from _seed_entries(part)


def _is_seed(value: Any) -> bool:
    """Whole numbers; or None, nothing or words, for a method that needs no seed."""
    if isinstance(value, dict | list):
        return all(map(_is_seed, value.values() if isinstance(value, dict) else value))
    return value is None or type(value) is int or (isinstance(value, str) and bool(value.strip()))


def _difference(one: Any, two: Any, where: str) -> tuple[str, str, str] | None:
    """The first place at which two declarations differ, and what each has there."""
    if isinstance(one, dict) and isinstance(two, dict):
        for key in one | two:
            inner = f"{where}[{show(key)}]"
            if key not in one or key not in two:
                first, second = (show(d[key]) if key in d else "absent" for d in (one, two))
                return inner, first, second
            if found := _difference(one[key], two[key], inner):
                return found
        return None
    # As text, NaN equals itself and True differs from 1.
    same = json.dumps(one, sort_keys=True) == json.dumps(two, sort_keys=True)
    return None if same else (where, show(one), show(two))
