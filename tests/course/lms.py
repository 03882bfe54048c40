"""Downloads and sheets in the forms that Canvas and Moodle give them, and commands in process."""

import contextlib
import csv
import io
import zipfile

from support import Finished

from pytest_sciscore import cli

CANVAS_HEAD = [
    ["Student", "ID", "SIS Login ID", "Section", "Lab 2 (122)", "Lab 3 (123)", "Current Score"],
    ["", "", "", "", "", "Manual Posting", ""],
    ["    Points Possible", "", "", "", "10.00", "20.00", "(read only)"],
]
MOODLE_HEAD = [
    "Identifier", "Full name", "Status", "Grade", "Maximum Grade", "Grade can be changed",
    "Last modified (grade)", "Feedback comments",
]  # fmt: skip


def command(*words):
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(out):
        code = cli.main(list(map(str, words)))
    return Finished(code, out.buffer.getvalue().decode())


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def sheet(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


def rows_of(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def canvas_roster(numbers):
    students = [
        [f"student-{n:03}, É", f"{5000 + n}", f"00{n}", "A", "7.50", "", "=1+1"] for n in numbers
    ]
    return [*CANVAS_HEAD, *students]


def moodle_roster(numbers, late=()):
    def status(n):
        return "Submitted for grading" + " - 2 days 3 hours late" * (n in late)

    students = [
        [f"Participant {5000 + n}", f"student_{n:03} É", status(n), "", "20.00", "Yes", "-", "a\nb"]
        for n in numbers
    ]
    return [MOODLE_HEAD, *students]


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    found = {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
    return {name: data.decode("latin-1") for name, data in found.items() if name[0] != "."}
