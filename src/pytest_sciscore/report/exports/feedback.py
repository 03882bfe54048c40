"""A plain text file for each candidate, holding nothing about the others."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from pytest_sciscore.report.exports.disclosure import Disclosure, disclose
from pytest_sciscore.results.model import Results
from pytest_sciscore.wording import one_line, points_text, printable, strict_text, wrap

WIDTH = 80
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def feedback(results: Results) -> dict[str, str]:
    """Each candidate's text, by name. A name that is in several tasks gets them all."""
    sections: dict[str, list[str]] = defaultdict(list)
    for task in results.tasks:
        for candidate in task.candidates:
            sections[candidate.name].append("\n".join(_section(disclose(task, candidate))))
    return {
        name: "\n\n".join([f"Feedback for {one_line(name)}", *texts]) + "\n"
        for name, texts in sections.items()
    }


def file_names(names: Iterable[str]) -> dict[str, str]:
    """A file name for each candidate that is safe and distinct on every common file system.

    A name that had to be changed, or that differs from another only in case, gets `~` and a
    hash of itself. No other file name holds a `~`.
    """
    stems = {name: _stem(name) for name in names}
    uses = Counter(stem.casefold() for stem in stems.values())
    files = {}
    for name, stem in stems.items():
        if stem != name or uses[stem.casefold()] > 1:
            stem += "~" + hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]
        files[name] = stem + ".txt"
    return files


def summary(view: Disclosure) -> str:
    text = f"Score: {points_text(view.score, view.score_max, 1.0)}"
    if view.strict_success is not None:
        text += f", {strict_text(view.strict_success)}"
    return text if view.final else f"{text}\nNOT FINAL: some leaves are not graded yet."


def _section(view: Disclosure) -> Iterator[str]:
    yield one_line(view.title)
    yield "=" * WIDTH
    yield summary(view)
    for item in view.items:
        yield ""
        yield f"{one_line(item.name)}  {item.points}  {item.outcome}".rstrip()
        for text, margin in [(item.description, "    "), *((r, "    > ") for r in item.remarks)]:
            if text:
                yield from (margin + line for line in wrap(printable(text), WIDTH - len(margin)))


def _stem(name: str) -> str:
    stem = re.sub(r"[^\w .-]", "_", unicodedata.normalize("NFKC", name))
    stem = stem.encode()[:160].decode(errors="ignore").strip(" .-") or "candidate"
    return "_" + stem if _DEVICE.match(stem) else stem
