"""The built-in checks, a file for each family. Only the names here are public."""

from pytest_sciscore.checks.columns import csv_column_match
from pytest_sciscore.checks.convergence import convergence_order
from pytest_sciscore.checks.files import file_exists, plot_exists
from pytest_sciscore.checks.hardcoding import no_hardcoded_result
from pytest_sciscore.checks.properties import all_finite, conserved, monotonic, within_bounds
from pytest_sciscore.checks.runs import script_runs
from pytest_sciscore.checks.statistics import same_distribution, within_errors
from pytest_sciscore.checks.tables import csv_columns, csv_row_count, sorted_unique
from pytest_sciscore.checks.values import array_match, json_value, value_tiers

__all__ = [
    "all_finite",
    "array_match",
    "conserved",
    "convergence_order",
    "csv_column_match",
    "csv_columns",
    "csv_row_count",
    "file_exists",
    "json_value",
    "monotonic",
    "no_hardcoded_result",
    "plot_exists",
    "same_distribution",
    "script_runs",
    "sorted_unique",
    "value_tiers",
    "within_bounds",
    "within_errors",
]
