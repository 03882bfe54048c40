"""Work out a text table's delimiter and header from its first rows."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pytest_sciscore.artifacts.errors import Unreadable
from pytest_sciscore.artifacts.numerals import MISSING, is_number, is_numeric
from pytest_sciscore.artifacts.rows import ONE_COLUMN, SPACES, Row, split_line, split_rows

SAMPLE_ROWS = 64

_DELIMITERS = (",", "\t", ";", "|", SPACES)  # the first wins a tie
_EXCEL_HINT = re.compile(r'"?sep=([^\w"\n])"?[,;\t ]*\n', re.I)
_EXCEL_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z/0]+!)")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str] | None
    """The names as written, with "" for a column that has none."""
    first_line: int
    """Where the rows begin, below any title and header."""
    sample: list[Row]
    """The first of those rows, without blank ones and comments."""

    @cached_property
    def width(self) -> int:
        if self.header is None:
            return _commonest(row.extent for row in self.sample)
        return max((i for i, name in enumerate(self.header, 1) if name), default=1)

    def fits(self, row: Row) -> bool:
        """Whether the row reaches every named column and has nothing past the header's end."""
        return len(row.cells) >= self.width and row.extent <= len(self.header or range(self.width))

    def is_comment(self, row: Row) -> bool:
        """Whether a line that begins with # is a remark, rather than a row such as #ff0000,3."""
        if not self.fits(row):
            return True
        if _EXCEL_ERROR.fullmatch(row.cells[0]):
            return False
        return self._begins_with_numbers or not re.match(r"#+[^#\s]", row.cells[0])

    @cached_property
    def _begins_with_numbers(self) -> bool:
        return any(is_number(row.cells[0]) for row in self.sample)


def find_layout(head: str) -> Layout:
    """The layout of a table that begins with `head`, whose lines all end with "\\n"."""
    if hint := _EXCEL_HINT.match(head):
        return _layout_with("\n" + head[hint.end() :], hint[1])
    layouts = [_layout_with(head, delimiter) for delimiter in _DELIMITERS if delimiter in head]
    layouts = [layout for layout in layouts if _splits(layout)]
    if not layouts:
        return _layout_with(head, ONE_COLUMN)
    best = max(layouts, key=_merit) if len(layouts) > 1 else layouts[0]
    if best.header is None or not all(map(best.fits, best.sample)) or best.width == 1:
        single = _layout_with(head, ONE_COLUMN)
        if _is_one_column_of_numbers(single, best):
            return single
    return best


def _splits(layout: Layout) -> bool:
    """Whether the delimiter is one, rather than a character in a title or in a few cells."""
    if layout.delimiter == SPACES:  # spaces are common in text, so they must set numbers apart
        wide = [row for row in layout.sample if row.extent > 1 and any(map(is_number, row.cells))]
        return len(wide) * 2 > len(layout.sample) and layout.width > 1
    widths = (len(row.cells) for row in layout.sample)
    return len(layout.header or ()) > 1 or _commonest(widths) > 1


def _merit(layout: Layout) -> tuple[bool, int, float]:
    fitting = sum(layout.fits(row) and not row.bad_quote for row in layout.sample)
    header = layout.header or []
    named = any(header) and not any(map(is_number, header)) and fitting * 2 >= len(layout.sample)
    cells = [cell for row in layout.sample[:8] for cell in row.cells if cell]
    return named, fitting, sum(map(is_numeric, cells)) / max(len(cells), 1)


def _is_one_column_of_numbers(single: Layout, split: Layout) -> bool:
    """Whether the commas or spaces that seem to split the rows are within numbers, as in 1,5."""
    if not single.header or not single.sample or split.delimiter not in (",", SPACES):
        return False
    if len(split_line(single.header[0], ",")) > 1:
        return False
    return all(is_numeric(row.cells[0]) for row in single.sample)


def _layout_with(head: str, delimiter: str) -> Layout:
    rows, comments = _first_rows(head, delimiter)
    if not rows:
        return _hashed_layout(comments, delimiter)
    reach = _commonest(row.extent for row in rows)
    top = _plain_header(rows, reach)
    if top is None:
        top = next(i for i, row in enumerate(rows) if row.extent >= reach)
        if delimiter == SPACES:  # a line of more words than the rows have is not one of them
            top = next(i for i, row in enumerate(rows) if row.extent == reach or _only_numbers(row))
        above = sorted(row for row in rows[:top] + comments if row.line < rows[top].line)
        if _holds_data(rows[top]) and (layout := _header_above(above, rows[top:], delimiter)):
            return layout
        if _only_numbers(rows[top]) and rows[top].cells[0]:
            return Layout(delimiter, None, rows[top].line, rows[top:])
    return _layout_under(rows[top], rows[top].cells, rows[top + 1 :], delimiter)


def _first_rows(head: str, delimiter: str) -> tuple[list[Row], list[Row]]:
    rows: list[Row] = []
    comments: list[Row] = []
    for row in split_rows(head, delimiter):
        if row.hashed:
            comments.append(row)
        elif any(row.cells) or (delimiter == ONE_COLUMN and row.text.strip()):
            rows.append(row)
            if len(rows) == SAMPLE_ROWS:
                break
    return rows, comments


def _hashed_layout(comments: list[Row], delimiter: str) -> Layout:
    """A file of nothing but comments: numpy's header over no rows."""
    if not comments:
        raise Unreadable("is empty")
    return _layout_under(comments[-1], split_line(_unhash(comments[-1]), delimiter), [], delimiter)


def _layout_under(row: Row, names: list[str], sample: list[Row], delimiter: str) -> Layout:
    return Layout(delimiter, names or [""], row.line + row.height, sample)


def _plain_header(rows: list[Row], reach: int) -> int | None:
    """The position of a full row of names that has only titles above it and numbers below."""
    width = _commonest(len(row.cells) for row in rows)
    for i, row in enumerate(rows[:-1]):
        if _only_numbers(row) and row.extent >= reach:
            return None
        if not _only_names(row) or not reach <= row.extent <= width:
            continue
        like = [other for other in rows[:i] if reach <= other.extent and _same_shape(other, row)]
        if like and not _set_apart(rows[i - 1], row, rows[i + 1 :]):
            continue
        if _only_names(rows[i + 1]) and _is_title(row, rows[i + 1], rows[i + 2 :]):
            continue
        if any(map(_holds_data, rows[i + 1 :])):
            return i
    return None


def _same_shape(row: Row, other: Row) -> bool:
    return other.extent <= row.extent <= len(other.cells) <= len(row.cells)


def _is_title(row: Row, header: Row, below: list[Row]) -> bool:
    if not any(map(_holds_data, below)):
        return False
    return row.extent < header.extent or _set_apart(row, header, below)


def _set_apart(above: Row, header: Row, below: list[Row]) -> bool:
    """Whether the upper of two rows of one shape is a title: by a gap, or by reading as prose."""
    if not below or not _holds_data(below[0]):
        return False
    if header.line > above.line + above.height and below[0].line == header.line + header.height:
        return True
    prose = " " in above.text.strip() and " " not in header.text.strip()
    return prose and len(header.cells) == 1 and all(is_numeric(row.cells[0]) for row in below)


def _header_above(above: list[Row], data: list[Row], delimiter: str) -> Layout | None:
    """A header that is a comment, is split in another way than the rows, or is too short."""
    reach, width = data[0].extent, len(data[0].cells)
    for row in reversed(above):
        for names in _ways_to_split(row, delimiter, loosely=_only_numbers(data[0])):
            if reach <= len(names) <= width and any(map(str.isalpha, "".join(names))):
                return _layout_under(row, names, data, delimiter)
    short = next((row for row in reversed(above) if not row.hashed), None)
    if short is None or any(map(is_number, short.cells)):
        return None
    if short.extent == reach - 1 and _has_row_names(short, data, delimiter):
        return _layout_under(short, ["", *short.cells], data, delimiter)
    if short.extent > 1 and delimiter != SPACES:
        return _layout_under(short, short.cells, data, delimiter)
    return None


def _ways_to_split(row: Row, delimiter: str, *, loosely: bool) -> list[list[str]]:
    """`loosely` allows another delimiter, as numpy.savetxt never checks the header it is given."""
    text = _unhash(row)
    own = [split_line(text, delimiter)]
    if delimiter == ONE_COLUMN:
        return own
    others = [split_line(text, other) for other in ",;\t" if loosely and other in text]
    # "time (s)" is one name, and so is "wall time" in aligned columns.
    words = [re.split(gap, text) for gap in (r"\s++(?![(\[])", r"\s{2,}+|\t")]
    if delimiter == SPACES:
        return others + own + words
    return own + others + (words if loosely and row.hashed else [])


def _has_row_names(header: Row, data: list[Row], delimiter: str) -> bool:
    """Whether the header is one name short as R's write.table and pandas' to_string leave it."""
    if all(row.text.startswith('"') for row in [header, *data]):
        return True
    if delimiter == SPACES and header.text.startswith("  "):
        return not any(row.text.startswith(" ") for row in data)
    numbered = all(row.cells[0] == str(i) for i, row in enumerate(data, 1))
    return numbered and delimiter in (SPACES, "\t") and len(data) > 1 and header.extent > 1


def _unhash(row: Row) -> str:
    text = row.text.strip(" ")
    # In "#,name" the mark is itself a name.
    return text if not row.hashed or re.match("#[,;|]", text) else text.lstrip("#").strip(" ")


def _only_names(row: Row) -> bool:
    names = row.cells[: row.extent]
    return not any(map(is_number, names)) and MISSING.isdisjoint(names[1:] or names)


def _only_numbers(row: Row) -> bool:
    return all(map(is_numeric, row.cells)) and _holds_data(row)


def _holds_data(row: Row) -> bool:
    return any(is_number(cell) or cell in ("nan", "NaN") for cell in row.cells)


def _commonest(counts: Iterable[int]) -> int:
    """The most frequent count, and the largest of those."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)
