"""H1 to H3 are scored from verified runs alone, never from what the study reports."""

from pytest_sciscore import Submission, Verdict, check

from .evidence import verified_shots
from .execution import conditions_are_kept
from .messages import fail, some
from .results import Results
from .tiers import H1, H2, H3, Hypothesis


@check
def h1_spsa_is_cheaper(sub: Submission) -> Verdict:
    """SPSA reaches chemical accuracy on fewer shots than L-BFGS-B."""
    return _score(sub, H1)


@check
def h2_gradient_free_succeeds(sub: Submission) -> Verdict:
    """Gradient-free runs mostly succeed, and gradient-based runs mostly do not."""
    return _score(sub, H2)


@check
def h3_ranking_changes(sub: Submission) -> Verdict:
    """Two optimizers trade places between the geometries."""
    kept = conditions_are_kept(sub.once(Results))
    return _score(sub, H3) if kept.score else kept


def _score(sub: Submission, hypothesis: Hypothesis) -> Verdict:
    shots = sub.once(verified_shots)
    gaps, tier = hypothesis.gaps(shots), hypothesis.worst_tier(shots)
    if tier is None:
        return fail(
            f"{hypothesis.name} cannot be tested: {len(gaps)} of its runs are missing, do not "
            f"replay or are not on the Hamiltonian of H2: {some(gaps)}"
        )
    message = f"{hypothesis.name} is {' or '.join(tier.verdicts)}: {tier.reason}"
    if gaps:
        message += f" (at worst, for want of a verified {some(gaps)})"
    return Verdict(tier.score, message, feedback=message if tier.score < 1 else "")
