"""Load a task folder. Whatever is wrong with it is refused here, before anything runs."""

import importlib.util
import os
from pathlib import Path
from typing import Any

from pytest_sciscore.artifacts import parse_toml
from pytest_sciscore.errors import Invalid, TaskFault, in_file
from pytest_sciscore.loading import outline
from pytest_sciscore.loading.registry import Registry
from pytest_sciscore.loading.rubric_json import read_rubric
from pytest_sciscore.loading.validate import validate
from pytest_sciscore.programs.kinds.calls import read_cases
from pytest_sciscore.rubric.tree import Node
from pytest_sciscore.task.decode import decode_section, join, read_file
from pytest_sciscore.task.model import Leaf, Task, name_of
from pytest_sciscore.task.reviews import read_reviews
from pytest_sciscore.task.schema import SCHEMA, LeafSection, TaskFile


def load_task(path: Path, *, as_published: bool = False) -> Task:
    """The task in a folder, or of a task.toml. Raises UserError if it is not valid."""
    path = Path(os.path.abspath(path))
    folder = path.parent if path.name == "task.toml" else path
    file = folder / "task.toml"
    if not file.exists():
        raise in_file(folder, "there is no task.toml here. `sciscore new DIR` makes a task.")
    try:
        spec = decode_section(_read_with_base(file), TaskFile)
        if (folder / "rubric.json").exists():
            published, warnings = read_rubric(folder / "rubric.json")
            rubric = outline.mark_up(published, spec)
        else:
            rubric, warnings = outline.tree_from_toml(spec, name_of(folder)), []
        warnings += outline.check_weights(rubric, spec)
        validate(spec, folder, {leaf.id for leaf in rubric.leaves()})
        for name, run in spec.runs.items():
            read_cases(name, run, folder)
        binder = _Binder(spec, folder, as_published)
        leaves = {node.id: binder.bind(node) for node in rubric.leaves()}
    except Invalid as error:
        raise in_file(file, error) from None
    return Task(folder, spec, rubric, leaves, read_reviews(folder, leaves), warnings)


class _Binder:
    def __init__(self, spec: TaskFile, folder: Path, as_published: bool) -> None:
        self._spec = spec
        self._as_published = as_published
        self._registry = Registry(folder, spec.checks)
        self._has_reference = (folder / "reference").is_dir()

    def bind(self, node: Node) -> Leaf:
        section = self._spec.leaves.get(node.id, LeafSection())
        if not section.check:
            return Leaf(node, section)
        key = join("leaves", node.id)
        try:
            check = self._registry.find(section.check, f"{key}.check")
        except TaskFault as fault:
            return Leaf(node, section, fault=str(fault))
        args = check.bind(section.args, f"{key}.args")
        if section.erratum:
            corrected = check.bind(section.args | section.erratum.args, f"{key}.erratum.args")
            args = args if self._as_published else corrected
        if check.needs_reference(args) and not self._has_reference:
            other = f", or give args.{check.truth}" if isinstance(check.truth, str) else ""
            raise Invalid(key, f"{check.name} has no ground truth. Add reference/{other}.")
        if check.needs_run and not self._spec.runs:
            raise Invalid(key, f"{check.name} needs a run. Add [runs.main] with a command.")
        return Leaf(node, section, check, args)


def _read_with_base(file: Path) -> dict[str, Any]:
    data = read_file(file, parse_toml)
    schema = data.get("schema", SCHEMA)
    if schema != SCHEMA:
        remedy = f"Set schema = {SCHEMA}, or upgrade pytest-sciscore."
        raise Invalid("schema", f"this version reads schema {SCHEMA}, not {schema!r}. {remedy}")
    extends = data.get("extends")
    if not extends or not isinstance(extends, str):
        return data
    base = read_file(_find_base(extends, file.parent), parse_toml)
    if "extends" in base:
        raise Invalid("extends", f'"{extends}" extends another file, which a shared file may not')
    return _merge(base, data)


def _find_base(extends: str, folder: Path) -> Path:
    package, colon, name = extends.rpartition(":")
    if colon:
        try:
            spec = importlib.util.find_spec(package)
        except (ImportError, ValueError):
            spec = None
        if spec is None or not spec.submodule_search_locations:
            raise Invalid("extends", f'there is no package "{package}". Install it.')
        folder = Path(spec.submodule_search_locations[0])
    if not (folder / name).is_file():
        raise Invalid("extends", f'there is no file "{extends}". Correct the name.')
    return folder / name


def _merge(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    merged = base | own
    for name in base.keys() & own.keys():
        if isinstance(base[name], dict) and isinstance(own[name], dict):
            merged[name] = _merge(base[name], own[name])
    return merged
