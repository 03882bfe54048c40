"""Run untrusted code in a clean working directory, isolated and within limits."""

from pytest_sciscore.running.hashing import content_hash
from pytest_sciscore.running.job import IsolationMode, Job, Limits, Outcome, RunnerError
from pytest_sciscore.running.runner import Runner, clear_cache, isolation_support

__all__ = [
    "IsolationMode",
    "Job",
    "Limits",
    "Outcome",
    "Runner",
    "RunnerError",
    "clear_cache",
    "content_hash",
    "isolation_support",
]
