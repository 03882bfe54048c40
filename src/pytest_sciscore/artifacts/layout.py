"""Work out a text table's delimiter and header from its first rows."""

import re
from dataclasses import dataclass
from functools import cached_property

from pytest_sciscore.artifacts.errors import Unreadable
from pytest_sciscore.artifacts.headers import commonest, find_header, holds_data
from pytest_sciscore.artifacts.numerals import is_number, is_numeric
from pytest_sciscore.artifacts.rows import ONE_COLUMN, SPACES, Row, split_line, split_rows

SAMPLE_ROWS = 64

_DELIMITERS = (",", "\t", ";", "|", SPACES)  # the first wins a tie
_EXCEL_HINT = re.compile(r'"?sep=([^\w"\n])"?[,;\t ]*\n', re.I)


@dataclass(frozen=True)
class TableLayout:
    delimiter: str
    header: list[str] | None
    """The names as written, with "" for a column that has none."""
    first_line: int
    """Where the rows begin, below any title and header."""
    sample: list[Row]
    """The first of those rows, without blank ones and comments."""
    header_is_comment: bool = False

    @cached_property
    def width(self) -> int:
        if self.header is None:
            cells = commonest(len(row.cells) for row in self.sample)
            return max(min(cells, max(row.extent for row in self.sample)), 1)
        return max((i for i, name in enumerate(self.header, 1) if name), default=1)

    @cached_property
    def names(self) -> list[str]:
        """The header, or the columns' numbers for want of one."""
        return self.header or [str(i + 1) for i in range(self.width)]

    def fits(self, row: Row) -> bool:
        """Whether the row reaches every named column and has nothing past the header's end."""
        return len(row.cells) >= self.width and row.extent <= len(self.names)

    def is_comment(self, row: Row) -> bool:
        """Whether a line that begins with # is a remark, rather than a row such as #ff0000,3."""
        if not self.fits(row):
            return True
        return self._begins_with_numbers or not re.match(r"#+[^#\s]", row.cells[0])

    @cached_property
    def _begins_with_numbers(self) -> bool:
        return any(is_number(row.cells[0]) for row in self.sample)


def find_layout(head: str) -> TableLayout:
    """The layout of a table that begins with `head`, whose lines all end with "\\n"."""
    if hint := _EXCEL_HINT.match(head):
        return _layout_with("\n" + head[hint.end() :], hint[1])
    seen = [d for d in _DELIMITERS if d in head or (d == SPACES and "\t\t" in head)]
    layouts = [_layout_with(head, delimiter) for delimiter in seen]
    layouts = [layout for layout in layouts if _splits(layout)]
    if not layouts:
        return _layout_with(head, ONE_COLUMN)
    best = max(layouts, key=_merit) if len(layouts) > 1 else layouts[0]
    if best.header is None or not all(map(best.fits, best.sample)) or best.width == 1:
        single = _layout_with(head, ONE_COLUMN)
        if _is_one_column_of_numbers(single, best):
            return single
    return best


def _splits(layout: TableLayout) -> bool:
    """Whether the delimiter is one, rather than a character in a title or in a few cells."""
    header = layout.header or []
    if layout.delimiter in ",;\t":
        return len(header) > 1 or commonest(len(row.cells) for row in layout.sample) > 1
    # Spaces and bars are common in text, such as "run 1" and "|0>", so they need more evidence.
    titled = layout.first_line > 2 and not layout.header_is_comment
    if layout.width < 2 or (titled and any(map(is_number, header))):
        return False
    if layout.delimiter == "|" and not titled:
        return all(len(row.cells) > 1 for row in layout.sample[:1])
    wide = [row for row in layout.sample if row.extent > 1 and holds_data(row)]
    named = header[1:] if len(header) > 2 else header  # The first may be pandas' index.
    return len(wide) * 2 > len(layout.sample) or (layout.delimiter == "|" and all(named))


def _merit(layout: TableLayout) -> tuple[bool, int, float]:
    """Whether it looks like a table, the lines it explains, and its share of numbers."""
    fitting = sum(row.height for row in layout.sample if layout.fits(row) and not row.bad_quote)
    cells = [cell for row in layout.sample[:8] for cell in row.cells if cell]
    share = sum(map(is_numeric, cells)) / max(len(cells), 1)
    sound = share == 1 if layout.header is None else not any(map(is_number, layout.header))
    return sound and fitting * 2 >= len(layout.sample), fitting, share


def _is_one_column_of_numbers(single: TableLayout, split: TableLayout) -> bool:
    """Whether the commas or spaces that seem to split the rows are within numbers, as in 1,5."""
    if not single.header or not single.sample or split.delimiter not in (",", SPACES):
        return False
    if len(split_line(single.header[0], ",")) > 1:
        return False
    if single.header_is_comment and all(map(split.fits, split.sample)):
        return False  # numpy.savetxt writes no decimal commas
    return all(is_numeric(row.cells[0]) for row in single.sample)


def _layout_with(head: str, delimiter: str) -> TableLayout:
    rows, comments = _first_rows(head, delimiter)
    if not rows and not comments:
        raise Unreadable("is empty")
    header, sample = find_header(rows, comments, delimiter)
    if header is None:
        return TableLayout(delimiter, None, sample[0].line, sample)
    first_line = header.row.line + header.row.height
    return TableLayout(delimiter, header.names or [""], first_line, sample, header.row.hashed)


def _first_rows(head: str, delimiter: str) -> tuple[list[Row], list[Row]]:
    rows: list[Row] = []
    comments: list[Row] = []
    for row in split_rows(head, delimiter):
        if row.hashed:
            comments.append(row)
        elif any(row.cells) or (delimiter == ONE_COLUMN and row.text.strip()):
            while rows and not rows[-1].extent and not is_numeric(row.cells[0]):
                rows.pop()  # above a name, a line of "" is spacing and not a missing number
            rows.append(row)
            if len(rows) == SAMPLE_ROWS:
                break
    return rows, comments
