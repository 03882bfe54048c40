"""The built-in checks, a file for each kind of evidence. Only the names here are public."""

from pytest_sciscore.checks.files import file_exists
from pytest_sciscore.checks.runs import script_runs
from pytest_sciscore.checks.values import json_value, value_tiers

__all__ = ["file_exists", "json_value", "script_runs", "value_tiers"]
