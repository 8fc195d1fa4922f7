"""Find out, while running, whether a team of threads beats one thread alone.

No estimate can tell. A virtual machine's two cores may be halves of one core, or lie on different
chips, and that changes from second to second. Then a team is slower. The results are the same
either way, so we use whichever has been faster, and give the other a turn now and then.
"""

from __future__ import annotations

TRIALS = 0.02  # the share of the time that may be lost on turns for the slower way
FIRST_TRIALS = 0.03  # seconds that may be lost at the start
RISE = 1.25  # one slow call may be a hiccup, so it raises an estimate by no more than this


class Race:
    """Ask `wants_team` before each call, and `record` how it went."""

    def __init__(self) -> None:
        self._pace = {True: 0.0, False: 0.0}  # seconds per step, as a team and alone; 0 if untried
        self._allowance = FIRST_TRIALS

    def wants_team(self, steps: int, threads: int) -> bool:
        team = self._pace[True]
        alone = self._pace[False] or team * threads
        is_faster, loss = team <= alone, abs(team - alone) * steps
        if not 0 < loss <= self._allowance:
            return is_faster
        self._allowance = 0
        return not is_faster

    def record(self, as_team: bool, steps: int, seconds: float) -> None:
        pace, before = seconds / steps, self._pace[as_team]
        self._pace[as_team] = min(pace, RISE * before) if before else pace
        self._allowance += TRIALS * seconds
