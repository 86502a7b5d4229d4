from hypothesis import given, settings
from hypothesis import strategies as st

from sparkqual.orchestrator.verdict.bisection import Mark, Search, Trial


def searched(marks, width):
    """The finished search over commits that would get these marks, and its rounds."""
    commits, trials, rounds = {str(at): "" for at in range(len(marks))}, {}, 0
    while chosen := (search := Search("unit", commits, trials)).next(width):
        assert len(chosen) == len(set(chosen) - trials.keys()) <= max(width, 2)
        trials |= {commit: Trial(commit=commit, mark=marks[int(commit)]) for commit in chosen}
        rounds += 1
    return search, rounds


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 40), st.integers(1, 40), st.sets(st.integers(1, 78)), st.integers(1, 4))
def test_the_answer_is_exact_unless_a_skip_hides_it(good, bad, skips, width):
    marks = [Mark.GOOD] * good + [Mark.BAD] * bad
    marks[1:-1] = [Mark.SKIPPED if at in skips else marks[at] for at in range(1, len(marks) - 1)]
    search, _ = searched(marks, width)
    first = marks.index(Mark.BAD)
    last_good = max(at for at in range(first) if marks[at] is Mark.GOOD)
    assert search.suspects == [str(at) for at in range(last_good + 1, first + 1)]
    assert search.first_bad == (str(good) if last_good + 1 == first else None)


def test_a_round_of_four_leaves_a_fifth():
    for good in range(1, 126):
        marks = [Mark.GOOD] * good + [Mark.BAD] * (126 - good)
        assert searched(marks, 4)[1] <= 1 + 3 and searched(marks, 1)[1] <= 1 + 7


def test_a_long_stretch_that_does_not_build_is_not_walked_through():
    search, _ = searched([Mark.GOOD] * 20 + [Mark.SKIPPED] * 60 + [Mark.GOOD] * 10 + [Mark.BAD] * 10, 1)
    assert search.first_bad == "90" and len(search.trials) < 15


def test_ends_that_are_not_as_claimed_stop_the_search():
    for marks, objection in (
        ([Mark.BAD] * 9, "the good commit 0 fails unit"),
        ([Mark.GOOD] * 9, "the bad commit 8 passes unit"),
        ([Mark.GOOD] * 8 + [Mark.SKIPPED], "the bad commit 8 decides nothing for unit"),
    ):
        search, rounds = searched(marks, 4)
        assert (search.objection, search.first_bad, rounds) == (objection, None, 1)


def test_a_pass_after_the_first_failure_is_pointed_out():
    search, _ = searched([Mark.GOOD, Mark.BAD, Mark.GOOD, Mark.BAD], 4)
    assert search.first_bad == "1" and "passes again at 2" in search.warnings[0]
