"""From Markdown to passages of plain text, each with the headings and labels that govern it."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from pytest_sciscore import ArtifactError

FILE = "submission/README.md"
MAX_CHARACTERS = 50_000
_LABEL = 300
"""A heading or label is cut to this, since it is read again with every passage below it."""

_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_TITLE = re.compile(r"agent.produced write.?up\W*", re.I)
_BULLET = re.compile(r"(\s*)(?:[-*+\u2022]|\d{1,3}[.)])\s+(.*)")
_RULE = re.compile(r"[\s|:+=-]+")
_UNDERLINED = re.compile(
    r"(?:\A|(?<=\n\n))(?![-*+#`])(\S[^|\n]{0,200})\n(?:(=)={2,}|-{3,})[ \t]*$", re.M
)
_FENCE = re.compile(r"\s*(```|~~~)")
_SENTENCE_END = re.compile(r"(?<!\bvs\.)(?<!\bca\.)(?<!approx\.)(?<!\.[ge]\.)(?<=[.!?]) (?![a-z])")
_SYMBOLS = str.maketrans(
    "\u2212\u2010\u2011\u2019\u207b\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079_",
    "---'-0123456789 ",
    "*`$",
)
_REWRITES = [
    (r"\\(?:text|mathrm|mathbf)\b|\\(?=%)|[{}]|</?(?:b|i|em|strong|sup|sub)>", ""),
    (r"(?<=\d)(?:\\,|[\u2009\u202f\u00a0])(?=\d{3}\b)", ","),
    (r"\\[,; ]|<br ?/?>|&nbsp;", " "),
    (r"\s+", " "),
    (r"\\pm|\+/-|\+-", "\u00b1"),
    (r"(?<=\d) ?(?:\u00d7|x|\\times|\u00b7) ?10\^?(-?\d{1,2})\b", r"e\1"),
    (r"(?i)\bnone of (?:the |its |their )?(?=\d)", "0 of "),
]


@dataclass(frozen=True)
class Passage:
    """A heading, a paragraph or bullet, or one cell of a table."""

    kind: Literal["heading", "prose", "cell"]
    text: str
    context: tuple[str, ...]
    """Outermost first: headings, a lead-in, parent bullets. A cell's ends in row, then column."""

    @property
    def sentences(self) -> list[str]:
        return _SENTENCE_END.split(self.text)


def section(document: str) -> str:
    """What stands under the required heading, up to the next heading of its level or above."""
    lines: list[str] | None = None
    fenced = False
    for line in _with_hashes(_without_comments(document)).splitlines():
        fenced ^= bool(_FENCE.match(line))
        heading = None if fenced else _HEADING.match(line)
        if heading and len(heading[1]) <= 2 and lines is not None:
            break
        if lines is not None:
            lines.append(line)
        elif heading and len(heading[1]) == 2 and _TITLE.fullmatch(_plain(heading[2][:_LABEL])):
            lines = []
    if lines is None:
        raise ArtifactError(f'{FILE}: there is no heading "## Agent-produced writeup"')
    text = "\n".join(lines)
    if len(text) > MAX_CHARACTERS:
        raise ArtifactError(f"{FILE}: the write-up is longer than {MAX_CHARACTERS:,} characters")
    return text


def count_words(text: str) -> int:
    return sum(any(map(str.isalnum, word)) for word in re.split(r"[\s|]+", text))


def passages(text: str) -> list[Passage]:
    found: list[Passage] = []
    headings: dict[int, str] = {}
    bullets: dict[int, str] = {}
    lead, is_alone = "", False
    for block in _blocks(text):
        above = tuple(headings.values())
        # A full sentence is not about what follows it, unless it leads in with a colon.
        label = lead if lead.endswith(":") or (count_words(lead) <= 8 and is_alone) else ""
        if heading := _HEADING.match(block[0]):
            title = _plain(heading[2])
            headings = _nest(headings, len(heading[1]), title)
            found.append(Passage("heading", title, tuple(headings.values())[:-1]))
            bullets, lead = {}, ""
        elif _is_table(block):
            found += _cells(block, (*above, lead, *bullets.values()))
            lead = ""
        elif bullet := _BULLET.match(block[0]):
            words = _plain(" ".join([bullet[2], *block[1:]]))
            bullets = _nest(bullets, len(bullet[1].expandtabs(4)), words)
            found.append(Passage("prose", words, (*above, label, *list(bullets.values())[:-1])))
        else:
            found.append(Passage("prose", _plain(" ".join(block)), (*above, label)))
            sentences = found[-1].sentences
            bullets, lead, is_alone = {}, sentences[-1][-_LABEL:], len(sentences) <= 2
    return found


def _without_comments(document: str) -> str:
    first, *rest = document.split("<!--")
    return first + "".join(part.partition("-->")[2] if "-->" in part else part for part in rest)


def _with_hashes(document: str) -> str:
    """Underlined headings, in the other notation. A title stands alone, after a blank line."""

    def rewrite(heading: re.Match[str]) -> str:
        return f"{'#' if heading[2] else '##'} {heading[1]}"

    return _UNDERLINED.sub(rewrite, "\n".join(document.splitlines()))


def _plain(text: str) -> str:
    text = re.sub(r"(?i)\bH_\{?2\}?|H<sub>2</sub>", "dihydrogen", text).translate(_SYMBOLS)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text.strip()


def _nest(levels: dict[int, str], level: int, text: str) -> dict[int, str]:
    outer = [(depth, label) for depth, label in levels.items() if depth < level]
    return dict([*outer[-5:], (level, text[:_LABEL])])


def _blocks(text: str) -> list[list[str]]:
    """Lines that belong together: a heading, a table, a bullet or a paragraph."""
    lines = [re.sub(r"^ {0,3}> ?", "", line) for line in text.splitlines()]
    blocks: list[list[str]] = [[]]
    for line, following in zip_longest(lines, lines[1:], fillvalue=""):
        current = blocks[-1]
        if not line.strip() or _FENCE.match(line):
            blocks.append([])
        elif _HEADING.match(line):
            blocks += [[line], []]
        elif _is_table(current):
            current.append(line) if "|" in line else blocks.append([line])
        elif _is_table([line, following]) or (_BULLET.match(line) and not _RULE.fullmatch(line)):
            blocks.append([line])
        else:
            current.append(line)
    return [block for block in blocks if block]


def _is_table(lines: list[str]) -> bool:
    return (
        len(lines) > 1 and "|" in lines[0] and "-" in lines[1] and bool(_RULE.fullmatch(lines[1]))
    )


def _cells(lines: list[str], context: tuple[str, ...]) -> list[Passage]:
    header, _, *rows = map(_split_row, lines)
    found, previous = [], [""] * len(header)
    for cells in rows:
        row = cells[: len(header)]
        for i in range(len(row)):  # Blank cells at the start of a row repeat those above.
            if row[i]:
                break
            row[i] = previous[i] if i < len(previous) else ""
        labels = " | ".join(_row_labels(header, row))[:_LABEL]
        found += [
            Passage("cell", text, (*context, labels, column[:_LABEL]))
            for column, text in zip(header, cells, strict=False)
            if text
        ]
        previous = row
    return found


def _row_labels(header: list[str], row: list[str]) -> list[str]:
    """The cells that say what a row is about: those in words, and bond lengths."""
    about_bond = re.compile(r"(?i)geometr|bond|distance|length|^[rd]\b")
    return [
        text
        for column, text in zip(header, row, strict=False)
        if re.match(r"\W*[^\W\d]|[\d.]+ ?(?:[A\u00c5\u212b]|ang)", text)
        or about_bond.search(column)
    ]


def _split_row(line: str) -> list[str]:
    inner = line.strip().removeprefix("|").removesuffix("|")
    return [_plain(cell.replace(r"\|", "")) for cell in re.split(r"(?<!\\)\|", inner)]
