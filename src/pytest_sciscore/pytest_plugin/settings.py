"""The options of one grading, validated."""

import os
import re
from pathlib import Path

import pytest
from msgspec import Struct

from pytest_sciscore.engine.session import RunOptions, default_cache
from pytest_sciscore.errors import UserError
from pytest_sciscore.running import DEFAULT_CACHE


class Settings(Struct, frozen=True, kw_only=True):
    paths: tuple[Path, ...]
    solutions: Path | None
    candidates: tuple[str, ...]
    selection: tuple[str, ...]
    """pytest's own ways of choosing items."""
    shard: tuple[int, int] | None
    as_published: bool
    runs: RunOptions
    fail_under: float | None
    require: tuple[str, ...]
    baseline: Path | None
    json: Path | None
    html: Path | None


def read_settings(config: pytest.Config) -> Settings:
    option, here = config.option, config.invocation_params.dir

    def path(name: str | None) -> Path | None:
        return None if name is None else Path(os.path.abspath(here / os.path.expanduser(name)))

    fail_under = option.sciscore_fail_under
    if fail_under is not None and not 0 <= fail_under <= 1:
        raise UserError(f"--sciscore-fail-under={fail_under:g}: scores run from 0 to 1, as in 0.8.")
    cache_dir = config.inipath.parent / DEFAULT_CACHE if config.inipath else default_cache(here)
    return Settings(
        paths=tuple(Path(os.path.abspath(here / arg.partition("::")[0])) for arg in config.args),
        solutions=path(option.sciscore_solutions),
        candidates=tuple(option.sciscore_candidate or ()),
        selection=(option.keyword, option.markexpr, *(option.deselect or ())),
        shard=None if option.sciscore_shard is None else _shard(option.sciscore_shard),
        as_published=option.sciscore_as_published,
        runs=RunOptions(
            option.sciscore_isolation,
            path(option.sciscore_cache_dir) or cache_dir,
            option.sciscore_fresh,
            path(option.sciscore_keep),
        ),
        fail_under=fail_under,
        require=tuple(option.sciscore_require or ()),
        baseline=path(option.sciscore_baseline),
        json=path(option.sciscore_json),
        html=path(option.sciscore_html),
    )


def default_paths(config: pytest.Config) -> list[str]:
    """What to grade when no path is given. pytest's own default, testpaths, holds no task."""
    here = config.invocation_params.dir
    if (here / "task.toml").is_file():
        return ["."]
    for folder in (here / "tasks", config.rootpath / "tasks"):
        if folder.is_dir():
            return [os.path.relpath(folder, here)]
    return []


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UserError(f"--sciscore-shard={text}: expected I/N with I from 1 to N, as in 2/8.")
    return int(match[1]), int(match[2])
