"""Carry out the request that lies beside this package: the script, then the calls or the tests."""

from __future__ import annotations

import json
import os
import sys

from .channel import Channel


def main() -> int:
    # Nothing of the candidate's can be imported until each part says so.
    with open(os.path.join(sys.path.pop(0), "request.json"), encoding="utf-8") as file:
        request = json.load(file)
    request["root"] = os.getcwd()
    os.makedirs(request["records"], exist_ok=True)
    request["records"] = os.path.abspath(request["records"])
    module, status, channel = None, 0, Channel()
    if "tests" in request:
        from .tests import Tests as Last
    elif "output" in request:
        from .calls import Calls as Last  # type: ignore[assignment]
    last = Last(request, channel) if "tests" in request or "output" in request else None
    if "cells" in request:
        from .cells import run_script

        module, status = run_script(request, channel)
    if last and not (status and request["on_error"] == "stop" and "tests" in request):
        status = max(status, last.run(module))
    channel.close()
    return status
