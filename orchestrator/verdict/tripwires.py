"""Tripwire totals, and the hits that an arm did not expect."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import reduce

from sparkqual.orchestrator.evidence.measurement import TripwireHits
from sparkqual.orchestrator.evidence.outcome import Expect
from sparkqual.orchestrator.verdict.judgement import ArmJudgement, TripwireTotal


def totals(hits: Iterable[TripwireHits], fatal: Container[str]) -> tuple[TripwireTotal, ...]:
    groups: defaultdict[tuple[str, str], list[TripwireHits]] = defaultdict(list)
    for hit in hits:
        groups[hit.name, hit.node].append(hit)
    return tuple(_total(group, name in fatal) for (name, _), group in sorted(groups.items()))


def _total(hits: list[TripwireHits], fatal: bool) -> TripwireTotal:
    joined = reduce(TripwireHits.joined, hits).model_dump()
    return TripwireTotal.model_validate(joined | {"fatal": fatal, "first": hits[0].at, "last": hits[-1].at})


def unexpected(arm: ArmJudgement) -> Iterator[TripwireTotal]:
    """The fatal tripwires that fired, wherever they fell, and that no expected failure of the arm accounts for."""
    foreseen = [result for result in arm.results if result.expected.outcome in (Expect.FAIL, Expect.DOWN)]
    for total in arm.tripwires:
        if total.fatal and not any(
            total.name in result.tripped or (result.expected.log and re.search(result.expected.log, total.line))
            for result in foreseen
        ):
            yield total
