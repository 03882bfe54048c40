"""Match the columns of a candidate's table with the ground truth, and explain a difference."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pytest_sciscore.artifacts import ArtifactError, Table
from pytest_sciscore.artifacts.threads import threaded_map
from pytest_sciscore.checks.arguments import Name, Names, listed
from pytest_sciscore.checks.mistakes import known_mistakes, reproduces
from pytest_sciscore.checks.places import titled, truth_file
from pytest_sciscore.comparing.cells import as_wanted, cells, key_of, meanings, told_apart_by_case
from pytest_sciscore.comparing.compare import Comparison, is_real
from pytest_sciscore.comparing.diagnosis import diagnose
from pytest_sciscore.comparing.join import MANY_ROWS, Join, join, require_unambiguous
from pytest_sciscore.comparing.lazy_numpy import Array, np
from pytest_sciscore.errors import TaskFault
from pytest_sciscore.programs.submission import Submission
from pytest_sciscore.rubric.evidence import Plot
from pytest_sciscore.rubric.verdict import Verdict
from pytest_sciscore.task.check import check
from pytest_sciscore.wording import count, some

# Columns that one wrong column is compared with, in search of a swap.
_MAX_OTHERS = 32


def _list_has_no_key(args: dict[str, Any]) -> None:
    if not isinstance(args["expected"], list):
        return
    if args["key"] or len(listed(args["column"])) > 1:
        raise ValueError(
            "a list in expected gives one column in row order. To use a key or several columns, "
            "put the table in a file of the task and give its name."
        )
    if not args["expected"]:
        raise ValueError("expected is empty. For a table with no rows, use csv_row_count.")


@check(truth="expected", validate=_list_has_no_key)
def csv_column_match(
    sub: Submission,
    *,
    file: Name,
    column: Names,
    key: Names | None = None,
    expected: Name | list[int | float | str | bool] | None = None,
    atol: float = 0.0,
    rtol: float = 0.0,
) -> Iterator[Verdict]:
    """A column matches row by row. A missing, extra or repeated key fails.

    column: its name, or a list of names.
    key: the column or columns that identify a row. Omitted: rows are paired in order.
    expected: a table in the task's folder, or a list of values. Omitted: the reference's table.
    atol, rtol: a number matches within atol + rtol * |expected|.
    """
    if isinstance(expected, list):
        want: Table | Array = meanings(expected)
    else:
        truth, name = truth_file(sub, file, expected)
        want = truth.table(name)
    matching = Matching(sub, file, want, listed(key), listed(column))
    yield from matching.verdicts(atol, rtol)


class Matching:
    """One leaf's comparison. `want` is a table, or the values of one column in row order."""

    def __init__(
        self,
        sub: Submission,
        file: str,
        want: Table | Array,
        keys: tuple[str, ...],
        columns: tuple[str, ...],
    ) -> None:
        self.sub, self.file, self.want, self.keys, self.columns = sub, file, want, keys, columns
        # The ground truth is read first, so that its faults show whatever the candidate did.
        if not len(want):
            raise TaskFault(f"the ground truth for {file} has no rows. Use csv_row_count.")
        for name in keys:
            self._truth(name)
        self.wanted = {name: self._truth(name) for name in columns}
        self.got = sub.table(file)
        if lost := sorted(told_apart_by_case(keys + columns) - set(self.got.columns)):
            raise ArtifactError(f"{file} lacks the columns {some(lost)}")
        self.rows = self._join(want)
        if isinstance(want, Table):
            require_unambiguous(self.rows, want, file, keys)

    def verdicts(self, atol: float, rtol: float) -> Iterator[Verdict]:
        rows = self._rows()
        if rows:
            yield rows
        values = {column: self._values(column) for column in self.columns}

        def compare(column: str) -> tuple[Comparison, Verdict]:
            got, want = values[column][self.rows.got_rows], self.wanted[column][self.rows.want_rows]
            compared = Comparison(got, want, atol, rtol)
            if not compared.ok and got.dtype == object:
                compared = Comparison(as_wanted(got, want), want, atol, rtol)
            noun = "shared rows" if rows else "rows"
            return compared, compared.verdict(titled(self.file, column), noun, self._place)

        columns = self.columns if len(self.wanted[self.columns[0]][self.rows.want_rows]) else ()
        results = threaded_map(compare, columns, worth_it=len(self.want) > MANY_ROWS)
        for column, (compared, verdict) in zip(columns, results, strict=True):
            got, what = values[column], titled(self.file, column)
            if not compared.ok:
                findings = diagnose(compared) or self._swapped(column, compared)
                verdict = verdict.replace(findings=findings, plots=self._plots(what, compared))
            if rows or not compared.ok:
                findings = [*verdict.findings, *self._mistakes(column, got, compared)]
                verdict = verdict.replace(findings=findings)
            # A row that is right among rows that are not says nothing of a leaf's headroom.
            yield verdict.replace(measurements=[]) if rows and compared.ok else verdict

    def _truth(self, column: str) -> Array:
        return cells(self.want, column) if isinstance(self.want, Table) else self.want

    def _values(self, column: str) -> Array:
        values = cells(self.got, column)
        if not isinstance(self.want, Table) and str in map(type, self.want.tolist()):
            return meanings(self.got.strings(column))  # the leaf's "01" is not the number 1
        if values.dtype == object and is_real(self.wanted[column]):
            self.got.numbers(column)  # raises, naming the cell that is no number
        return values

    def _join(self, other: Table | Array) -> Join:
        if not (self.keys and isinstance(other, Table)):
            none = np.arange(0)
            shared = slice(None if len(self.got) == len(other) else 0)
            return Join(shared, shared, none, none, none, none)
        joins = self.sub.once(_joins)
        which = id(self.got), id(other), self.keys
        if which not in joins:
            # Holding the tables keeps their ids from being used again.
            joins[which] = join(self.got, other, self.keys), self.got, other
        found: Join = joins[which][0]
        return found

    def _rows(self) -> Verdict | None:
        """A zero if the two tables do not have the same rows."""
        file, got, want, keys = self.file, self.got, self.want, self.keys
        if not (keys and isinstance(want, Table)):
            if len(got) == len(want):
                return None
            has = f"{file} has {count(len(got), 'row')}"
            feedback = f"{has}, which is not the expected number"
            return Verdict(0, f"{has}, want {len(want):,}", feedback=feedback)
        kinds = {
            "missing": (want, self.rows.missing),
            "extra": (got, self.rows.extra),
            "repeated": (got, self.rows.repeated),
        }
        lines = {}
        for kind, (table, rows) in kinds.items():
            if len(rows):
                form = "({})" if len(keys) > 1 else "{}"
                examples = some([form.format(key_of(table, keys, at)) for at in rows[:3]])
                examples += f" and {len(rows) - 3:,} more" * (len(rows) > 3)
                lines[kind] = f"{file}: {count(len(rows), f'{kind} key')}: {examples}"
        if not lines:
            return None
        return Verdict(
            0,
            "\n".join(lines.values()),
            feedback=f"{file} has {' and '.join(lines)} rows, going by {some(keys)}",
            findings=self._key_findings(want),
        )

    def _key_findings(self, want: Table) -> list[str]:
        rows = self.rows
        if len(rows.repeated) and not len(rows.extra):
            return ["keys are repeated: duplicates left in, or a merge that multiplied rows?"]
        if len(self.keys) == 1 and len(self.got) == len(want) >= 3 and len(rows.missing):
            ours, theirs = cells(self.got, self.keys[0]), cells(want, self.keys[0])
            if is_real(ours) and is_real(theirs):
                rtol = 1e-9 if theirs.dtype.kind == "f" else 0.0
                found = diagnose(Comparison(np.sort(ours), np.sort(theirs), rtol=rtol))
                return [f"in the key {self.keys[0]}, {finding}" for finding in found]
        return []

    def _place(self, at: int) -> str:
        rows = self.rows.want_rows
        row = at if isinstance(rows, slice) else int(rows[at])
        if self.keys and isinstance(self.want, Table):
            return key_of(self.want, self.keys, row)
        return f"row {row + 1:,}"

    def _plots(self, what: str, compared: Comparison) -> list[Plot]:
        if len(self.keys) == 1 and is_real(key := self._truth(self.keys[0])):
            return compared.plots(what, key[self.rows.want_rows], self.keys[0])
        return compared.plots(what, np.arange(1, len(compared.got) + 1), "row")

    def _swapped(self, column: str, compared: Comparison) -> list[str]:
        if not isinstance(self.want, Table) or len(set(compared.got[:64].tolist())) < 3:
            return []
        for other in self.want.columns[:_MAX_OTHERS]:
            try:
                theirs = cells(self.want, other)[self.rows.want_rows]
                if not reproduces(compared, compared.got, theirs):
                    continue
                ours = cells(self.got, other)[self.rows.got_rows] if other in self.got else None
            except (ArtifactError, TaskFault):
                continue
            if ours is not None and reproduces(compared, ours, compared.want):
                return [f"the columns {' and '.join(sorted([column, other]))} are swapped"]
            return [f"{column} holds the values of the reference's {other}: columns shifted?"]
        return []

    def _mistakes(self, column: str, got: Array, compared: Comparison) -> list[str]:
        def is_identical(mistake: Submission) -> bool:
            theirs = mistake.table(self.file)
            if len(theirs) != len(got):
                return False
            rows = self._join(theirs)
            if len(rows.missing) or len(rows.extra):
                return False
            return reproduces(compared, got[rows.got_rows], cells(theirs, column)[rows.want_rows])

        return known_mistakes(self.sub, is_identical)


def _joins(sub: Submission) -> dict[Any, Any]:
    """Through `sub.once`: the joins made for one candidate, which its leaves share."""
    return {}
