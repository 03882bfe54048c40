import io
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from support import write

from pytest_sciscore.testing import run_check


def saved(name, content):
    """The bytes of a file: text and bytes as they are, anything else in the name's format."""
    if isinstance(content, str | bytes):
        return content.encode() if isinstance(content, str) else content
    if name.endswith(".json"):
        return json.dumps(content).encode()
    if name.endswith(".csv"):
        return pd.DataFrame(content).to_csv(index=False).encode()
    out = io.BytesIO()
    np.savez(out, **content) if name.endswith(".npz") else np.save(out, content)
    return out.getvalue()


@pytest.fixture
def judge(tmp_path):
    """A check's verdict on one file, beside the reference's copy and those of known mistakes."""
    count = itertools.count()

    def verdict(check, file, got, want=None, *, mistakes=(), task_files=(), **args):
        root = tmp_path / str(next(count))
        (root / "candidate").mkdir(parents=True)
        files = {f"task/{name}": content for name, content in dict(task_files).items()}
        files |= {f"task/mistakes/{name}/{file}": one for name, one in dict(mistakes).items()}
        for folder, content in (("candidate", got), ("task/reference", want)):
            if content is not None:
                files[f"{folder}/{file}"] = content
        sections = "".join(f"[mistakes.{name}]\n" for name in mistakes)
        files["task/task.toml"] = f"schema = 1\n[leaves.unbound]\n{sections}"
        write(root, {name: saved(name, content) for name, content in files.items()})
        return run_check(check, root / "candidate", task=root / "task", file=file, **args)

    return verdict
