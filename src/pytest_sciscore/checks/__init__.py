"""The built-in checks, a file for each family. Only the names here are public."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from pytest_sciscore.checks.columns import table_column_match
from pytest_sciscore.checks.convergence import convergence_order
from pytest_sciscore.checks.distributions import same_distribution
from pytest_sciscore.checks.files import file_exists, plot_exists
from pytest_sciscore.checks.folders import files_match
from pytest_sciscore.checks.hardcoding import no_hardcoded_result
from pytest_sciscore.checks.programs import printed_value, returns_match, variable_match
from pytest_sciscore.checks.properties import all_finite, conserved, monotonic, within_bounds
from pytest_sciscore.checks.runs import script_runs
from pytest_sciscore.checks.statistics import within_errors
from pytest_sciscore.checks.tables import sorted_unique, table_columns, table_row_count
from pytest_sciscore.checks.tests import tests_pass
from pytest_sciscore.checks.values import array_match, json_value, value_tiers
from pytest_sciscore.task.check import as_check, check


def _also_named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The same check, whose errors speak of the name that a task used."""
    marked = as_check(function)
    assert marked
    alias = wraps(function)(lambda sub, **args: function(sub, **args))
    alias.__name__ = name
    return check(truth=marked.truth, validate=marked.validate)(alias)


csv_columns = _also_named("csv_columns", table_columns)
csv_row_count = _also_named("csv_row_count", table_row_count)
csv_column_match = _also_named("csv_column_match", table_column_match)

__all__ = [
    "all_finite",
    "array_match",
    "conserved",
    "convergence_order",
    "csv_column_match",
    "csv_columns",
    "csv_row_count",
    "file_exists",
    "files_match",
    "json_value",
    "monotonic",
    "no_hardcoded_result",
    "plot_exists",
    "printed_value",
    "returns_match",
    "same_distribution",
    "script_runs",
    "sorted_unique",
    "table_column_match",
    "table_columns",
    "table_row_count",
    "tests_pass",
    "value_tiers",
    "variable_match",
    "within_bounds",
    "within_errors",
]
