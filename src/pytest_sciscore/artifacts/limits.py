"""The most that a reader accepts. docs/reference/files.md states the same figures."""

from pytest_sciscore.artifacts.errors import Unreadable

MIB = 2**20

DATA_BYTES = 1024 * MIB
TEXT_BYTES = 64 * MIB
TOML_BYTES = 1 * MIB
ROWS = 20_000_000
COLUMNS = 20_000
CELLS = 100_000_000
NESTING = 100
INTEGER_DIGITS = 308  # so that float() of any integer that a check meets cannot overflow
FOLDER_ENTRIES = 200_000


def check_size(size: int, limit: int, *, unpacked: bool = False) -> None:
    if size > limit:
        verb = "unpacks to more than" if unpacked else "is larger than"
        raise Unreadable(f"{verb} the limit of {limit / MIB:,.0f} MiB")


def check_shape(rows: int, columns: int) -> None:
    for count, limit, what in (
        (rows, ROWS, "rows"),
        (columns, COLUMNS, "columns"),
        (rows * columns, CELLS, "cells"),
    ):
        if count > limit:
            raise Unreadable(f"has more than the limit of {limit:,} {what}")
