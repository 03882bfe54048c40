"""The checks that the spin tasks' shared rubric names."""

from pytest_sciscore.domains.spin.checks.accuracy import trace_error
from pytest_sciscore.domains.spin.checks.declaration import (
    priors_agree,
    priors_declare_seeds,
    priors_well_formed,
    source_within_cap,
)
from pytest_sciscore.domains.spin.checks.gates import (
    initial_z,
    total_z_conserved,
    traces_bounded,
    traces_well_formed,
)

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
