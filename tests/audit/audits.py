"""Run the real `sciscore audit` on a small project."""

import json
import textwrap
from dataclasses import dataclass

from support import Finished, read_results, sciscore, write

RUN = """
[runs.main]
command = ["{python}", "solution.py"]
"""


@dataclass
class Audited(Finished):
    document: dict | None

    def __getitem__(self, key):
        assert self.document, self.out
        return self.document[key]

    def kinds(self, leaf):
        return [one["kind"] for one in self["findings"] if one["leaf"] == leaf]

    def message(self, leaf):
        return "\n".join(one["message"] for one in self["findings"] if one["leaf"] == leaf)

    def leaf(self, name):
        return next(one for one in self["leaves"] if one["id"] == name)


def audit(root, files, *args):
    """Write the files, of the task `t` unless they begin with `solutions/`, and audit it."""
    write(root, {_place(name): content for name, content in files.items()})
    path = root / "audit.json"
    path.unlink(missing_ok=True)
    done = sciscore("audit", "tasks/t", "--json", path, *args, cwd=root)
    return Audited(done.code, done.out, read_results(path) if path.exists() else None)


def leaves(table):
    """TOML for leaves, each given as its check and its arguments in TOML."""
    return "".join(
        f'[leaves.{name}]\ncheck = "{check}"\nargs = {{ {args} }}\n'
        for name, (check, args) in table.items()
    )


def own_checks(source):
    """A checks.py, and a leaf for each check in it."""
    source = textwrap.dedent(source)
    names = [part.partition("(")[0] for part in source.split("@check\ndef ")[1:]]
    imports = "import numpy as np\nfrom pytest_sciscore import Verdict, check\n"
    return imports + source, {name: (name, "") for name in names}


def writes(**values):
    """A solution that writes these values to r.json."""
    return f"open('r.json', 'w').write({json.dumps(values)!r})"


def _place(name):
    kind, _, rest = name.partition("/")
    return f"solutions/t/{rest}" if kind == "solutions" else f"tasks/t/{name}"
