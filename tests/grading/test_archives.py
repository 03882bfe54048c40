"""Candidates that arrive as archives."""

import gzip
import io
import tarfile
import zipfile

import pytest
from grading.project import TASK, project, script
from support import grade

from pytest_sciscore.loading import archives
from pytest_sciscore.running import Scratch

GOOD = script().encode()
LITTER = {"__MACOSX/work/._solution.py": b"\0", "work/.DS_Store": b"\0", "._work": b"\0"}


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(files, mode="w:gz"):
    """A file whose content is text is a link to that path."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=mode) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


def claiming_a_terabyte():
    info = tarfile.TarInfo("big")
    info.size = 2**40
    return info.tobuf() + bytes(4096)


SOUND = {
    "flat.zip": zipped({"solution.py": GOOD}),
    "wrapped.ZIP": zipped({"work/solution.py": GOOD} | LITTER),
    "windows.zip": zipped({"work\\solution.py": GOOD, "Thumbs.db": b""}),
    "twice.tar.gz": tarred({"./a/work/solution.py": GOOD}),
    "plain.tar": tarred({"work/solution.py": GOOD} | LITTER, "w"),
    "linked.tar.xz": tarred({"real.py": GOOD, "solution.py": "real.py"}, "w:xz"),
    "misnamed.zip": tarred({"solution.py": GOOD}),
    "as_deep_as_allowed.zip": zipped({"solution.py": GOOD, "a/" * 50 + "x": b""}),
    "cached.zip": zipped({"work/solution.py": GOOD, "__pycache__/x.pyc": b""}),
}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root = tmp_path_factory.mktemp("archives")
    outside = root / "outside"
    outside.mkdir()
    unsound = {
        "climbs.zip": zipped({"solution.py": GOOD, "../" * 9 + f"{outside}/x"[1:]: b""}),
        "absolute.tgz": tarred({"solution.py": GOOD, f"{outside}/x": b""}),
        "through_link.tgz": tarred({"solution.py": GOOD, "out": str(outside), "out/x": b""}),
        "borrows.tgz": tarred({"solution.py": str(root / "tasks/t/reference/solution.py")}),
        "huge.tar": claiming_a_terabyte(),
        "deep.zip": zipped({"a/" * 60 + "solution.py": GOOD}),
        "cut.zip": SOUND["flat.zip"][:-30],
        "cut_tar.tgz": SOUND["twice.tar.gz"][:60],
        "empty.zip": b"",
        "flipped.tgz": gzip.compress(SOUND["plain.tar"], 0).replace(b'"y": 2', b'"y": 3'),
        "short.tar": tarred({"solution.py": GOOD, "helper.py": b"#"}, "w")[:1100],
    }
    files = {f"solutions/t/{name}": data for name, data in (SOUND | unsound).items()}
    graded = grade(cwd=project(root, {}, files=files))
    assert (graded.code, list(outside.iterdir())) == (1, []), graded.out
    return graded


@pytest.mark.parametrize("name", SOUND)
def test_an_archive_grades_like_a_folder(graded, name):
    assert graded.scores[name.partition(".")[0]] == 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("climbs", "outside its folder"),
        ("absolute", "outside its folder"),
        ("through_link", "cannot be unpacked"),
        ("borrows", "solution.py"),
        ("huge", "512 MiB"),
        ("deep", "50 nested folders"),
        ("cut", "cut.zip cannot be unpacked"),
        ("cut_tar", "cut_tar.tgz cannot be unpacked"),
        ("empty", "empty.zip cannot be unpacked"),
        ("flipped", "flipped.tgz cannot be unpacked"),
        ("short", "short.tar cannot be unpacked"),
    ],
)
def test_an_unsound_archive_scores_zero_with_the_cause(graded, name, message):
    assert graded.candidate(name)["score_max"] == 0
    assert message in graded.leaf(name, "x")["message"]


def test_the_number_of_files_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 3)
    (tmp_path / "many.zip").write_bytes(zipped(dict.fromkeys("abcd", b"")))
    scratch = Scratch(tmp_path)
    with pytest.raises(archives.ArtifactError, match="more than 3 files"):
        archives.extract(tmp_path / "many.zip", scratch)
    scratch.close()
    assert [path.name for path in tmp_path.iterdir()] == ["many.zip"]


def test_a_lone_folder_that_the_task_names_is_no_wrapping(tmp_path):
    files = {
        "solutions/t/bare.zip": zipped({"src/solution.py": GOOD}),
        "solutions/t/wrapped.zip": zipped({"work/src/solution.py": GOOD}),
        "tasks/t/reference/src/solution.py": GOOD,
    }
    project(tmp_path, {}, task=TASK.replace('"solution.py"', '"src/solution.py"'), files=files)
    assert grade(cwd=tmp_path).scores == {"bare": 1, "wrapped": 1}


def test_a_folder_and_an_archive_of_one_name_are_refused(tmp_path):
    graded = grade(cwd=project(tmp_path, files={"solutions/t/good.zip": SOUND["flat.zip"]}))
    assert (graded.code, 'both the candidate "good"' in graded.out) == (4, True)
