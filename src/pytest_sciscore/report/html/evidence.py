"""Each leaf's evidence for the page, stored once however many candidates share it."""

from typing import Any

from pytest_sciscore.report.marks import mark, outcome
from pytest_sciscore.report.notices import review_text
from pytest_sciscore.report.outline import summed
from pytest_sciscore.results.model import LeafResult
from pytest_sciscore.results.store import encode
from pytest_sciscore.rubric.evidence import Measurement, Plot, Series
from pytest_sciscore.wording import one_line, points_text, printable, score_text, value_text


class EvidencePool:
    def __init__(self) -> None:
        self.leaves: list[dict[str, Any]] = []
        self.numbers: dict[tuple[float | None, ...], int] = {}
        """The plots' lists of numbers. Most are the reference's, which every candidate repeats."""
        self._places: dict[bytes, int] = {}

    def add(self, leaf: LeafResult) -> int:
        """The place of this result in `leaves`."""
        place = self._places.setdefault(encode(leaf), len(self.leaves))
        if place == len(self.leaves):
            self.leaves.append({name: value for name, value in self._leaf(leaf).items() if value})
        return place

    def _leaf(self, leaf: LeafResult) -> dict[str, Any]:
        kind = mark(leaf) if mark(leaf).name == "surprise" else outcome(leaf)
        expected = mark(leaf).name == "expected"
        percent = score_text(leaf.score or 0).removeprefix("0.")
        return {
            "kind": kind.name,
            "sign": percent if kind.name == "partial" else kind.fancy,
            "meaning": kind.meaning + ", as expected" * expected,
            "expected": expected,
            "reviewed": leaf.review and _review_topic(leaf),
            "points": points_text(*summed([leaf])),
            "message": printable(leaf.message),
            "remarks": [[topic, printable(text)] for topic, text in _remarks(leaf) if text],
            "measurements": list(map(_measurement, leaf.measurements)),
            "plots": list(map(self._plot, leaf.plots)),
        }

    def _plot(self, plot: Plot) -> dict[str, Any]:
        return {
            "title": one_line(plot.title),
            "x": {"label": one_line(plot.x_label), "log": plot.log_x},
            "y": {"label": one_line(plot.y_label), "log": plot.log_y},
            "series": list(map(self._series, plot.series)),
        }

    def _series(self, series: Series) -> dict[str, Any]:
        lists = (series.x, series.y, series.low, series.high)
        places = [self.numbers.setdefault(values, len(self.numbers)) for values in lists]
        return {"name": one_line(series.name), "style": series.style, "lists": places}


def _remarks(leaf: LeafResult) -> list[tuple[str, str]]:
    values: dict[str, float | str] = {**leaf.metrics, **leaf.facts}
    return [
        (_review_topic(leaf), review_text(leaf.review) if leaf.review else ""),
        *(("finding", finding) for finding in leaf.findings),
        *(("warning", warning) for warning in leaf.warnings),
        ("labels", ", ".join(leaf.labels)),
        ("recorded", ", ".join(f"{name} {value_text(value)}" for name, value in values.items())),
        ("feedback", "" if leaf.feedback == leaf.message else leaf.feedback),
    ]


def _review_topic(leaf: LeafResult) -> str:
    return leaf.review.stale * "stale " + "review" if leaf.review else ""


def _measurement(one: Measurement) -> list[str | float | None]:
    return [one_line(one.what), one.error, one.tolerance, one.got, one.want]
