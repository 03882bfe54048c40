"""`sciscore import`."""

import json
import re

import pytest
from support import ROOT, grade, sciscore, write

from pytest_sciscore.loading.load import load_task

PUBLISHED = ROOT.parent / "shared" / "data" / "rubrics"
ABSENT = pytest.param(None, marks=pytest.mark.skip(reason="the published rubrics are not here"))
BIND = 'check = "file_exists"\nargs = { file = "answer.txt" }'


def node(name, *children, text="Something is done.", weight=1):
    return {"id": name, "requirements": text, "weight": weight, "sub_tasks": list(children)}


def count_leaves(tree):
    return sum(map(count_leaves, tree["sub_tasks"])) if tree.get("sub_tasks") else 1


def bind(folder, count=0):
    """Uncomment the stubs, as an author would."""
    file = folder / "task.toml"
    stub = re.compile(r"^# (\[leaves\..*)$", re.MULTILINE)
    file.write_text(stub.sub(lambda m: f"{m[1]}\n{BIND}", file.read_text("utf-8"), count), "utf-8")


@pytest.mark.parametrize(
    "source", sorted(PUBLISHED.glob("*.json")) or [ABSENT], ids=lambda path: path and path.stem
)
def test_every_leaf_of_a_published_rubric_can_be_bound(tmp_path, source):
    done = sciscore("import", source, "tasks/t", cwd=tmp_path)
    folder = tmp_path / "tasks/t"
    assert done.code == 0, done.out
    assert (folder / "rubric.json").read_bytes() == source.read_bytes()
    assert ("repeats the id" in done.out) == (source.stem == "paperbench-bbox")
    assert ("as ARC-Bench does" in done.out) == source.stem.startswith("arc")
    leaves = load_task(folder).leaves.values()
    assert len(leaves) == count_leaves(json.loads(source.read_bytes()))
    assert not any(leaf.check for leaf in leaves)
    bind(folder)
    assert all(leaf.check for leaf in load_task(folder).leaves.values())


def test_binding_leaf_by_leaf_narrows_the_score(tmp_path):
    rubric = node("root", node("g", node("a"), node("b")), node("c", weight=2))
    write(tmp_path, {"r.json": json.dumps(rubric), "solutions/t/one/answer.txt": "42"})
    assert sciscore("import", "r.json", "tasks/t", "--aggregate=flat", cwd=tmp_path).code == 0
    bind(tmp_path / "tasks/t", count=1)
    one = grade(cwd=tmp_path).candidate("one")
    assert (one["score"], one["score_max"]) == (0.25, 1)


def test_odd_ids_and_text_stay_text(tmp_path):
    names = ['a "b".c', "line\nbreak", "\x7f\u202e", "π~2", "back\\slash]"]
    text = 'Two\nlines \x00\x1b\r\n[runs.main]\ncommand = ["false"]'
    rubric = node("root", *(node(name, text=text) for name in names))
    write(tmp_path, {"r.json": json.dumps(rubric).encode("utf-16")})
    assert sciscore("import", "r.json", "tasks/t", cwd=tmp_path).code == 0
    bind(tmp_path / "tasks/t")
    task = load_task(tmp_path / "tasks/t")
    assert [name for name, leaf in task.leaves.items() if leaf.check] == names
    assert not task.spec.runs


def test_a_huge_rubric_still_makes_a_task_file_that_loads(tmp_path):
    rubric = node("root", *(node(f"leaf-{i}", text="word " * 200) for i in range(2000)))
    write(tmp_path, {"r.json": json.dumps(rubric)})
    assert sciscore("import", "r.json", "tasks/t", cwd=tmp_path).code == 0
    bind(tmp_path / "tasks/t")
    assert sum(bool(leaf.check) for leaf in load_task(tmp_path / "tasks/t").leaves.values()) == 2000


def test_files_that_are_there_are_kept(tmp_path):
    rubric = json.dumps(node("root", node("a")))
    write(tmp_path, {"t/rubric.json": rubric, "t/README.md": "mine", "other.json": rubric + " "})
    assert sciscore("import", "other.json", "t", cwd=tmp_path).code == 4
    assert not (tmp_path / "t/task.toml").exists()
    assert sciscore("import", "t/rubric.json", "t", cwd=tmp_path).code == 0
    (tmp_path / "t/task.toml").write_text("mine")
    assert sciscore("import", "t/rubric.json", "t", cwd=tmp_path).code == 4
    assert [path.read_text() for path in sorted((tmp_path / "t").iterdir())] == [
        "mine",
        rubric,
        "mine",
    ]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "no such file"),
        ("{", "r.json"),
        (json.dumps(node("root")), "the rubric has no leaves"),
        (json.dumps(node("root", node("a", weight=0))), "all weights are zero"),
    ],
)
def test_a_bad_rubric_writes_nothing(tmp_path, content, said):
    write(tmp_path, {"r.json": content} if content else {})
    done = sciscore("import", "r.json", "tasks/t", cwd=tmp_path)
    assert done.code == 4
    assert said in done.out
    assert not (tmp_path / "tasks").exists()
