import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from sparkqual.orchestrator.verdict.flakiness import fix_shown

arms = st.integers(1, 200).flatmap(lambda repeats: st.tuples(st.integers(0, repeats), st.just(repeats)))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(arms, arms)
def test_the_p_value_is_fishers(reference, arm):
    table = [[failures, repeats - failures] for failures, repeats in (reference, arm)]
    assert fix_shown(*reference, *arm).p == pytest.approx(fisher_exact(table, alternative="greater").pvalue)


def test_ten_passes_do_not_show_a_fix_for_two_failures_in_ten():
    result = fix_shown(2, 10, 0, 10)
    assert (result.shown, result.repeats_needed) == (False, 25)
    assert fix_shown(5, 25, 0, 25).shown
    assert not fix_shown(4, 24, 0, 24).shown


def test_a_fix_that_is_shown_needs_no_more_repeats():
    result = fix_shown(6, 20, 0, 20)
    assert (result.shown, result.repeats_needed) == (True, None)


@pytest.mark.parametrize(
    "counts", [(0, 10, 0, 10), (3, 10, 3, 10), (1, 10, 5, 10), (0, 0, 0, 0), (500, 1000, 499, 1000)]
)
def test_no_repeats_are_advised_where_none_would_do(counts):
    result = fix_shown(*counts)
    assert (result.shown, result.repeats_needed) == (False, None)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 4), st.integers(5, 300))
def test_the_advised_repeats_would_show_the_fix(failures, repeats):
    result = fix_shown(failures, repeats, 0, repeats)
    if not result.shown:
        needed = result.repeats_needed
        assert needed > repeats
        assert fix_shown(needed * failures // repeats, needed, 0, needed).shown
