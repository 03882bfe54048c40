"""The code that runs outside the grader's process, between it and the candidate.

It may run under a task's own interpreter. So it uses only the standard library of Python 3.9,
and only relative imports of this folder.
"""

import os

_BOOT = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "sys.modules['_sciscore'] = type(sys)('_sciscore'); "
    "sys.modules['_sciscore'].__path__ = [sys.argv.pop(1)]; "
    "__import__('_sciscore.{}', fromlist=['main']).main()"
)


def arguments(module: str) -> list[str]:
    """Interpreter arguments that call `main` in one of these modules, importing no more of ours."""
    return ["-c", _BOOT.format(module), os.path.dirname(os.path.abspath(__file__))]
