"""Whether fewer failures in a number of repeats are more than luck."""

from bisect import bisect_left
from math import comb

from sparkqual.orchestrator.evidence.frozen import Frozen

ALPHA = 0.05
MOST_REPEATS = 10_000


class Significance(Frozen):
    shown: bool
    p: float
    repeats_needed: int | None = None
    """The `repeat` that would show the fix if both arms kept their rates. None if it is shown, or none would."""


def fix_shown(reference_failures: int, reference_repeats: int, failures: int, repeats: int) -> Significance:
    """Fisher's exact test, one-sided, that the arm fails less often than the reference."""
    p = _fisher(reference_failures, reference_repeats, failures, repeats)
    if p <= ALPHA:
        return Significance(shown=True, p=p)
    if failures * reference_repeats >= reference_failures * repeats:
        return Significance(shown=False, p=p)

    def settles(count: int) -> bool:
        # Both are rounded against the fix, so that the advice errs towards too many.
        before, after = count * reference_failures // reference_repeats, -(-count * failures // repeats)
        return _fisher(before, count, after, count) <= ALPHA

    enough = min(reference_repeats, repeats) + 1
    least = enough
    while not settles(enough):
        if enough >= MOST_REPEATS:
            return Significance(shown=False, p=p)
        least, enough = enough + 1, min(2 * enough, MOST_REPEATS)
    return Significance(shown=False, p=p, repeats_needed=least + bisect_left(range(least, enough), True, key=settles))


def _fisher(reference_failures: int, reference_repeats: int, failures: int, repeats: int) -> float:
    """The chance that the arm would get this few of all the failures, if they fell at random."""
    total = reference_failures + failures
    fewest = max(0, total - reference_repeats)
    term = ways = comb(repeats, fewest) * comb(reference_repeats, total - fewest)
    for share in range(fewest, failures):
        term = term * (repeats - share) * (total - share) // ((share + 1) * (reference_repeats - total + share + 1))
        ways += term
    return ways / comb(reference_repeats + repeats, total)
