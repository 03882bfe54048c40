"""Load a task folder. Whatever is wrong with it is refused here, before anything runs."""

import importlib.util
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath
from typing import Any, cast

from msgspec.structs import replace

from pytest_sciscore.artifacts import parse_toml
from pytest_sciscore.errors import Invalid, TaskFault, in_file, suggest
from pytest_sciscore.loading import outline
from pytest_sciscore.loading.outline import read_rubric
from pytest_sciscore.loading.registry import Registry
from pytest_sciscore.programs.kinds import RunKind, all_kinds
from pytest_sciscore.rubric.tree import Node
from pytest_sciscore.task.decode import (
    convert,
    decode_section,
    join,
    read_file,
    require_inside,
    require_present,
)
from pytest_sciscore.task.model import Leaf, Task, TaskSource, name_of, stamp_of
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
        # Taken first: an edit from here on shows as a change.
        source = TaskSource(folder, as_published, stamp_of(folder))
        data, base = _read_with_base(file)
        if base:
            source = source._replace(base=base, stamp=stamp_of(folder, base))
        spec = _decode(data)
        if (folder / "rubric.json").exists():
            published, warnings = read_rubric(folder / "rubric.json")
            rubric = outline.mark_up(published, spec)
        else:
            rubric, warnings = outline.tree_from_toml(spec, name_of(folder)), []
        warnings += outline.check_weights(rubric, spec)
        validate(spec, folder, {leaf.id for leaf in rubric.leaves()})
        binder = _Binder(spec, folder, as_published)
        leaves = {node.id: binder.bind(node) for node in rubric.leaves()}
    except Invalid as error:
        raise in_file(file, error) from None
    return Task(source, spec, rubric, leaves, read_reviews(folder, leaves), warnings)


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


def _decode(data: dict[str, Any]) -> TaskFile:
    runs = convert(data.pop("runs", {}), dict[str, Any], "runs")
    kinds = {name: _decode_run(run, join("runs", name)) for name, run in runs.items()}
    return replace(decode_section(data, TaskFile), runs=kinds)


def _decode_run(data: Any, key: str) -> RunKind:
    """As the kind whose key it gives. Where it gives two, one kind must take both."""
    owners = {name: kind for kind in all_kinds() for name in kind.__struct_fields__}
    for name in convert(data, dict[str, Any], key).keys() - owners.keys():
        raise Invalid(key, f'unknown key "{name}". {suggest(name, owners)}')
    named = {kind.key: kind for kind in all_kinds() if data.get(kind.key)}
    fitting = [kind for kind in named.values() if named.keys() <= set(kind.__struct_fields__)]
    if not fitting:
        examples = sorted((kind.example for kind in all_kinds()), reverse=True)
        raise Invalid(key, f"give either {' or '.join(examples)}")
    own = {name: value for name, value in data.items() if name in fitting[0].__struct_fields__}
    for name in (name for name in data if name not in own and data[name]):
        raise Invalid(key, f"{name} needs {owners[name].example}")
    return decode_section(own, fitting[0], key)


def _read_with_base(file: Path) -> tuple[dict[str, Any], Path | None]:
    data = read_file(file, parse_toml)
    schema = data.get("schema", SCHEMA)
    if schema != SCHEMA:
        remedy = f"Set schema = {SCHEMA}, or upgrade pytest-sciscore."
        raise Invalid("schema", f"this version reads schema {SCHEMA}, not {schema!r}. {remedy}")
    extends = data.get("extends")
    if not extends or not isinstance(extends, str):
        return data, None
    path = _find_base(extends, file.parent)
    base = read_file(path, parse_toml)
    if "extends" in base:
        raise Invalid("extends", f'"{extends}" extends another file, which a shared file may not')
    return _merge(base, data), path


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


def validate(spec: TaskFile, folder: Path, leaves: Collection[str]) -> None:
    for name, run in spec.runs.items():
        _validate_run(name, cast(RunKind, run), folder)
    _validate_inputs(spec, folder)
    for name, leaf in spec.leaves.items():
        key = join("leaves", name)
        if leaf.run:
            _known(f"{key}.run", "run", [leaf.run], spec.runs)
        if not leaf.check and (leaf.args or (leaf.erratum and leaf.erratum.args)):
            raise Invalid(key, 'there are args but no check. Add check = "<name>".')
    for name, expect in spec.expect.items():
        key = join("expect", name)
        _known(f"{key}.fails", "leaf", expect.fails, leaves)
        _known(f"{key}.may_fail", "leaf", expect.may_fail, leaves)
        base = spec.expect.get(expect.based_on)
        if base and base.based_on:
            problem = f'"{expect.based_on}" is itself based on another. Name a whole candidate.'
            raise Invalid(f"{key}.based_on", problem)
    for name in spec.mistakes:
        require_present(join("mistakes", name), ["reference", f"mistakes/{name}"], folder)
    for i, accepted in enumerate(spec.audit.accept):
        _known(f"audit.accept[{i}].leaf", "leaf", filter(None, [accepted.leaf]), leaves)


def _validate_run(name: str, run: RunKind, folder: Path) -> None:
    key = join("runs", name)
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise Invalid(key, "name a run with letters, digits, - and _")
    for variable, value in run.env.items():
        if not variable or "=" in variable or "\0" in variable + value:
            raise Invalid(f"{key}.env", f"{variable!r} cannot be set. Remove its = or NUL.")
    require_inside(f"{key}.outputs", run.outputs)
    require_present(f"{key}.files", run.files, folder)
    run.validate(key, folder)


def _validate_inputs(spec: TaskFile, folder: Path) -> None:
    inputs = spec.inputs
    if bool(inputs.generate) != bool(inputs.outputs):
        raise Invalid("inputs", "give both generate = [...] and the outputs = [...] that it writes")
    if inputs.seed == inputs.unseen_seed:
        raise Invalid("inputs.unseen_seed", "it is the same as the seed. Choose another.")
    require_inside("inputs.outputs", inputs.outputs)
    require_present("inputs.files", inputs.files, folder)
    require_present("inputs.unseen", filter(None, [inputs.unseen]), folder)
    if inputs.unseen and not (folder / inputs.unseen).is_dir():
        raise Invalid("inputs.unseen", "it is not a folder. Name a folder laid out as inputs/ is.")
    if PurePosixPath(inputs.unseen).parts[:1] == ("inputs",):
        raise Invalid("inputs.unseen", "candidates see all of inputs/. Move this folder out of it.")


def _known(key: str, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise Invalid(key, f'unknown {kind} "{name}". {suggest(name, known)}')
