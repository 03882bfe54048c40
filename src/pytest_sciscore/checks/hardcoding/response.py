"""Decide whether a program's outputs respond to its inputs.

Each quantity gets a state from how it moved between two runs, beside how the reference's moved.
One constant proves little, since a mistake can cause it. So the states then vote, file by file.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from pytest_sciscore.checks.hardcoding.quantities import Quantity
from pytest_sciscore.comparing.lazy_numpy import np
from pytest_sciscore.wording import some

# A move this small, relative to the value, is none.
_STILL = 1e-6
# Shares of the reference's move: a right answer is this near it, and a token move this small.
_NEAR, _TOKEN = 0.02, 0.001
# A constant with this many digits was not reached by accident.
_LONG = 5


class State(Enum):
    IDLE = auto()
    """It had no need to move, or is stuck where a mistake could leave it."""
    RESPONDS = auto()
    UNSURE = auto()
    """It moved, but not as the reference did: a wrong analysis, or noise."""
    STUCK = auto()
    PASTED = auto()
    """It is the answer for the usual inputs, whatever the inputs."""


@dataclass
class Change:
    """One quantity, on the usual inputs and on others."""

    file: str
    name: str
    before: Quantity
    after: Quantity | None
    truth: tuple[Quantity, Quantity] | None
    """The reference's, before and after."""

    def __post_init__(self) -> None:
        self.move = self.before.distance(self.after) if self.after else math.inf
        self.state = self._beside(*self.truth) if self.truth else self._alone()

    @property
    def is_collapsed(self) -> bool:
        """Whether it fell to nothing, as a look-up does when it has no entry."""
        telling = self.before.digits >= 3 or self.before.size % 1 > 0
        return telling and not self.before.text and (not self.after or self.after.is_trivial)

    @property
    def was_exact(self) -> bool:
        """Whether it had the reference's value on the usual inputs, to too many digits for luck."""
        if not self.truth or self.before.digits < _LONG:
            return False
        was, now = self.truth
        return self.before.distance(was) <= _TOKEN * was.distance(now)

    @property
    def is_near_truth(self) -> bool:
        """Whether it went at least half of the way to the reference's new value."""
        if not (self.truth and self.after):
            return False
        was, now = self.truth
        return self.after.distance(now) <= was.distance(now) / 2

    def _alone(self) -> State:
        if self.is_collapsed:
            return State.STUCK if self.after else State.IDLE
        if self.after is None:
            return State.IDLE
        if self.move > _STILL * self.before.size or self.before.is_reordered(self.after):
            return State.IDLE if self.before.is_flat and not self.move else State.UNSURE
        return State.IDLE if self.before.is_trivial else State.STUCK

    def _beside(self, was: Quantity, now: Quantity) -> State:
        before, after, shift = self.before, self.after, was.distance(now)
        if not shift > 1e-9 * was.size or shift == math.inf:
            ordered = not was.is_flat and was.is_reordered(now)
            return State.UNSURE if ordered and after and before.is_reordered(after) else State.IDLE
        if self.is_collapsed and not now.is_trivial:
            return State.STUCK
        if after is None:
            return State.IDLE
        if was.text or before.text:
            moved = State.UNSURE if after.distance(now) else State.RESPONDS
            return moved if self.move else State.IDLE
        # A unit slip scales the move, and an offset does not.
        scaled = shift * before.size / was.size if was.size and before.size else shift
        error = before.distance(was)
        if self.move <= (_NEAR if error <= _NEAR * shift else _TOKEN) * min(shift, scaled):
            return self._still(error <= _NEAR * shift, was, now, min(shift, scaled))
        alike = any(abs(self.move - due) <= _NEAR * due for due in (shift, scaled))
        return State.RESPONDS if alike or error + after.distance(now) <= shift / 2 else State.UNSURE

    def _still(self, right: bool, was: Quantity, now: Quantity, due: float) -> State:
        before = self.before
        if before.is_trivial:
            return State.IDLE
        if before.scalar is not None:
            last_digit = 10.0 ** -len(np.format_float_positional(before.scalar).partition(".")[2])
            if before.distance(now) <= last_digit / 2 if right else due < last_digit:
                return State.IDLE  # its own rounding would hide the move
            # So would rounding to significant digits, as from 146 and 148 to 150.
            last_digit = 10.0 ** (math.floor(math.log10(before.size)) + 1 - before.digits)
            gaps = before.distance(was), before.distance(now)
            if not right and before.digits > 1 and max(gaps) <= last_digit / 2:
                return State.IDLE
        exact = before.size % 1 > 0 and before.distance(was) <= 1e-9 * was.size
        return State.PASTED if right and (before.digits >= 3 or exact) else State.STUCK


def objection(
    changes: list[Change], is_token: Callable[[Change], bool], unsure: State = State.RESPONDS
) -> str:
    """Why these outputs look hard-coded, or nothing. `unsure` is what to take UNSURE for."""

    def having(state: State, among: Iterable[Change]) -> list[Change]:
        return [c for c in among if (unsure if c.state is State.UNSURE else c.state) is state]

    if pasted := having(State.PASTED, changes):
        return f"{_named(pasted)} kept the answer for the usual inputs"
    live = having(State.RESPONDS, changes)
    if not live:
        return "no output responded"
    stuck = [change for change in having(State.STUCK, changes) if not change.before.text]
    live = [change for change in live if not is_token(change)] if stuck else live
    for file in dict.fromkeys(change.file for change in stuck):
        still = [change for change in stuck if change.file == file]
        moving = sum(change.file == file for change in live)
        # A fixed grid is honest. So is a setting, which only a reference can tell from a result.
        votes = sum(c.before.is_flat and bool(c.truth or c.before.digits >= _LONG) for c in still)
        telling = [c for c in changes if c.file == file and not c.before.is_trivial]
        lone = len(telling) == 1 and still[0].truth and still[0].before.digits < _LONG
        if votes > max(moving, 1) or not (moving or (lone and live)):
            return f"{_named(still)} did not respond"
    return ""


def _named(changes: list[Change]) -> str:
    file = changes[0].file
    names = [change.name for change in changes if change.file == file and change.name]
    return f"in {file}, {some(names)}" if names else file
