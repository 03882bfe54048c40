"""Cut Python files down to what some of their functions need, so that the rest stays secret."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Mapping

# pytest and unittest call these by name.
_CALLED_FOR_US = re.compile(r"pytest_\w+|pytestmark|(setup|teardown)_?(module|function)", re.I)


def keep_tests(sources: Mapping[str, bytes], tests: Collection[str]) -> dict[str, bytes]:
    """`tests` are ids without parameters. A file left with nothing is dropped."""
    trees, roots = {name: ast.parse(data) for name, data in sources.items()}, set()

    def visit(node: ast.Module | ast.ClassDef, place: str) -> None:
        for one in list(node.body):
            name = f"{place}::{getattr(one, 'name', '')}"
            if any(test == name or test.startswith(f"{name}::") for test in tests):
                roots.update(_defined(one))
            elif isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef):
                if one.name.startswith("test"):
                    node.body.remove(one)
            if isinstance(one, ast.ClassDef):
                visit(one, name)
                one.body = one.body or [ast.Pass()]

    for name, tree in trees.items():
        visit(tree, name)
    kept = _reachable(trees, roots)
    needed = {test.partition("::")[0] for test in tests}
    is_test = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py").fullmatch
    return {name: data for name, data in kept.items() if name in needed or not is_test(name)}


def keep_names(sources: Mapping[str, bytes], names: Collection[str]) -> dict[str, bytes]:
    return _reachable({name: ast.parse(data) for name, data in sources.items()}, set(names))


def _reachable(trees: Mapping[str, ast.Module], needed: set[str]) -> dict[str, bytes]:
    """Names are matched across all the files, which keeps too much and never too little.

    Comments and modules' docstrings go too: they may speak of what was cut.
    """
    waiting = [one for tree in trees.values() for one in tree.body if not _is_docstring(one)]
    waiting = [one for one in waiting if _defined(one) != {"__all__"}]
    kept: set[ast.stmt] = set()
    while ready := [one for one in waiting if _is_needed(one, needed)]:
        kept.update(ready)
        waiting = [one for one in waiting if one not in kept]
        for one in ready:
            needed |= _used(one)
    found = {}
    for name, tree in trees.items():
        tree.body = [one for one in tree.body if one in kept]
        for one in (one for one in tree.body if isinstance(one, ast.ImportFrom)):
            one.names = [x for x in one.names if x.name == "*" or (x.asname or x.name) in needed]
        tree.body = [one for one in tree.body if getattr(one, "names", True)]
        found[name] = ast.unparse(tree).encode() + b"\n"
    return found


def _is_needed(node: ast.stmt, needed: set[str]) -> bool:
    names = _defined(node)
    if not names or names & needed or any(map(_CALLED_FOR_US.fullmatch, names)):
        return True
    return any("autouse" in ast.unparse(one) for one in getattr(node, "decorator_list", ()))


def _defined(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Assign | ast.AnnAssign):
        names = (one for one in ast.walk(node) if isinstance(one, ast.Name))
        return {one.id for one in names if isinstance(one.ctx, ast.Store)}
    return set()


def _used(node: ast.stmt) -> set[str]:
    """Also arguments and strings, by which tests ask for fixtures."""
    if isinstance(node, ast.ImportFrom):
        return {alias.name for alias in node.names if alias.asname}
    found = (
        getattr(one, key, None) for one in ast.walk(node) for key in ("id", "attr", "arg", "value")
    )
    return {one for one in found if isinstance(one, str)}


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
