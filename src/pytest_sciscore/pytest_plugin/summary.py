"""Put our report in pytest's summary, in place of a section for every failing leaf."""

from collections.abc import Generator
from typing import Any

import pytest

from pytest_sciscore.pytest_plugin.gatherer import Gatherer
from pytest_sciscore.report.terminal import render
from pytest_sciscore.report.terminal.screen import speaks_unicode
from pytest_sciscore.wording import printable

MAX_LISTED = 10


class Summary:
    def __init__(self, gatherer: Gatherer) -> None:
        self._gatherer = gatherer
        self._all: dict[str, list[Any]] = {}

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_terminal_summary")
    def pytest_hide_leaves(self, terminalreporter: Any) -> Generator[None, None, None]:
        """pytest's FAILURES section would repeat our report, in quadratic time."""
        stats, is_leaf = terminalreporter.stats, self._gatherer.is_leaf
        self._all = {kind: stats[kind] for kind in ("failed", "error") if kind in stats}
        for kind, reports in self._all.items():
            # One stays if a check printed something: that is how its author debugs it.
            printed = [one for one in reports if one.sections and is_leaf(one.nodeid)]
            stats[kind] = [one for one in reports if not is_leaf(one.nodeid)]
            stats[kind] += printed[:MAX_LISTED]
        try:
            return (yield)
        finally:
            stats.update(self._all)

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        writer, ascii_only = config.get_terminal_writer(), not speaks_unicode()
        if results := self._gatherer.results:
            verbosity, width = config.get_verbosity(), writer.fullwidth
            for line in render(results, width=width, ascii_only=ascii_only, verbosity=verbosity):
                parts = (
                    writer.markup(text, **{style: True}) if style else text for text, style in line
                )
                terminalreporter.write_line("".join(parts))
        for remark in self._gatherer.remarks:
            terminalreporter.write_line(printable(remark, ascii_only=ascii_only), red=True)
        # The short summary comes next. Its ids can be pasted back, but many would bury the report.
        asked = any(str(arg).startswith("-r") for arg in config.invocation_params.args)
        if asked or sum(map(len, self._all.values())) <= MAX_LISTED:
            terminalreporter.stats.update(self._all)
