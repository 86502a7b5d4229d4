"""Tripwire totals, and the hits that an arm did not expect."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from sparkqual.orchestrator.evidence.measurement import TripwireHits
from sparkqual.orchestrator.evidence.outcome import Expect
from sparkqual.orchestrator.verdict.judgement import ArmJudgement, TripwireTotal


def totals(hits: Iterable[TripwireHits], fatal: Container[str]) -> tuple[TripwireTotal, ...]:
    groups: defaultdict[tuple[str, str], list[TripwireHits]] = defaultdict(list)
    for hit in hits:
        groups[hit.name, hit.node].append(hit)
    return tuple(_total(group, name in fatal) for (name, _), group in sorted(groups.items()))


def _total(hits: list[TripwireHits], fatal: bool) -> TripwireTotal:
    ranges: dict[str, tuple[float, float]] = {}
    for hit in hits:
        for group, (low, high) in hit.ranges.items():
            known = ranges.get(group, (low, high))
            ranges[group] = min(known[0], low), max(known[1], high)
    first = hits[0]
    return TripwireTotal(
        name=first.name,
        node=first.node,
        fatal=fatal,
        count=sum(hit.count for hit in hits),
        first=first.at,
        last=hits[-1].at,
        line=first.line,
        log=first.log,
        offset=first.offset,
        ranges=ranges,
        suspects=tuple(dict.fromkeys(name for hit in hits for name in hit.suspects)),
    )


def unexpected(arm: ArmJudgement) -> Iterator[TripwireTotal]:
    """The fatal tripwires that fired, wherever they fell, and that no expected failure of the arm accounts for."""
    foreseen = [result for result in arm.results if result.expected.outcome in (Expect.FAIL, Expect.DOWN)]
    for total in arm.tripwires:
        if total.fatal and not any(
            total.name in result.tripped or (result.expected.log and re.search(result.expected.log, total.line))
            for result in foreseen
        ):
            yield total
