"""The choice between a team and one thread, given made-up times."""

import pytest

pytest.importorskip("llvmlite")

from tinygrad_course.compiler.native.race import Race


def time_taken(race, team, alone, calls=500):
    """The mean seconds of a call of ten steps, if a team takes `team` and one thread `alone`."""
    total = 0
    for _ in range(calls):
        as_team = race.wants_team(10, threads=2)
        race.record(as_team, 10, seconds := team if as_team else alone)
        total += seconds
    return total / calls


@pytest.mark.parametrize("seconds", [0.001, 0.02, 0.1])
@pytest.mark.parametrize("ratio", [0.5, 0.9, 1.7])
def test_it_stays_near_the_faster_way(seconds, ratio):
    assert time_taken(Race(), seconds * ratio, seconds) < 1.08 * seconds * min(ratio, 1)


def test_it_follows_a_machine_that_changes():
    race = Race()
    for team in (0.01, 0.035, 0.01):
        assert time_taken(race, team, 0.02) < 1.12 * min(team, 0.02)


def test_one_hiccup_does_not_disband_the_team():
    race = Race()
    time_taken(race, 0.01, 0.02)
    race.record(True, 10, 0.1)
    assert time_taken(race, 0.01, 0.02, calls=20) < 0.011
