"""The checks that the spin tasks' shared rubric names."""

from pytest_sciscore.domains.spin.checks.gates import (
    initial_z,
    priors_agree,
    priors_declare_seeds,
    priors_well_formed,
    source_within_cap,
    total_z_conserved,
    traces_bounded,
    traces_well_formed,
)
from pytest_sciscore.domains.spin.checks.traces import trace_error

__all__ = [
    "initial_z",
    "priors_agree",
    "priors_declare_seeds",
    "priors_well_formed",
    "source_within_cap",
    "total_z_conserved",
    "trace_error",
    "traces_bounded",
    "traces_well_formed",
]
