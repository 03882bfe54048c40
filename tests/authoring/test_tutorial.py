"""Follow docs/tutorial.md in an empty folder: write its files, and run its commands."""

import re
import shlex

from support import ROOT, run_pytest, sciscore

STEP = re.compile(
    r"^(?:(Write|Add to|Change) `([^`]+)`:\n\n)?```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL
)


def test_the_tutorial(tmp_path):
    text = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    steps = STEP.findall(text)
    assert 2 * len(steps) == text.count("```")
    for verb, name, language, body in steps:
        if language == "console":
            run_session(body, tmp_path)
        else:
            assert verb, f"this block is neither a file nor a session:\n{body}"
            edit(verb, tmp_path / name, body)


def test_the_example_on_the_audit_s_page(tmp_path):
    steps = STEP.findall((ROOT / "docs/guides/audit.md").read_text("utf-8"))
    (session,) = [body for _, _, language, body in steps if language == "console"]
    run_session(session, tmp_path)


def edit(verb, path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    if verb == "Change":
        old, new = (line[1:] for line in body.splitlines())
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))
    else:
        assert path.exists() == (verb == "Add to")
        path.write_text(f"{path.read_text()}\n{body}" if path.exists() else body)


def run_session(body, folder):
    """A command must succeed unless `echo $?` follows it. `...` stands for any output."""
    status = 0
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", body, re.MULTILINE):
        if command == "echo $?":
            out, status = f"{status}\n", 0
        else:
            assert status == 0
            program, *args = shlex.split(command)
            done = {"pytest": run_pytest, "sciscore": sciscore}[program](*args, cwd=folder)
            out, status = done.out, done.code
        pattern = re.escape(shown).replace(re.escape("...\n"), r"(?:.*\n)*?")
        assert re.fullmatch(pattern, out), f"$ {command}\n{out}"
    assert status == 0, out
