"""Watching an engine's logs: for tripwires, for gaps, and for the end of a rank."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from sparkqual.orchestrator.agent.wire import Drained, Status
from sparkqual.orchestrator.cluster.hold import Hold
from sparkqual.orchestrator.conduct.attempts import Attempts
from sparkqual.orchestrator.conduct.jobs import barrier, found
from sparkqual.orchestrator.conduct.mirror import Mirror
from sparkqual.orchestrator.conduct.tasks import together
from sparkqual.orchestrator.evidence.measurement import TripwireHits
from sparkqual.orchestrator.evidence.timeline import Note, Phase
from sparkqual.orchestrator.spec.serve import Tripwire

QUIET = 0.4
"""A command that relays a log cannot be asked whether it is done, so it is given this long to fall silent.

`podman logs -f` looks for new lines only four times a second.
"""
WARM_UP = 3.0
"""Until it is this old, one that has printed nothing may only be slow to start."""


@dataclass
class Source:
    """One log of one node."""

    hold: Hold
    job: str
    log: str
    mirror: Mirror
    kind: Literal["rank", "step", "file", "relay", "kernel"]
    """A `step` is meant to exit. A `relay` or `kernel` command is not, and nor is a `rank`."""
    started: float
    offset: int = 0
    ended: Status | None = None
    hopeless: set[str] = field(default_factory=set)


def patterns_for(kind: str, tripwires: Mapping[str, Tripwire]) -> dict[str, str]:
    return {name: wire.pattern for name, wire in tripwires.items() if (wire.log == "kernel") == (kind == "kernel")}


class Watch:
    def __init__(self, attempts: Attempts, holds: Mapping[str, Hold], suspects: Callable[[], Sequence[str]]) -> None:
        self.sources: list[Source] = []
        self.gaps: dict[str, str] = {}
        """By log: why a fatal tripwire could have fired unseen."""
        self.fatal_hits: list[TripwireHits] = []
        self.between = False
        """Hits belong to no check for now."""
        self._attempts, self._holds, self._suspects = attempts, holds, suspects
        self._tripwires = attempts.context.plan.recipe.tripwires
        self._mutex = asyncio.Lock()
        self._noted: set[str] = set()
        self._known: set[object] = set()
        self._gathered: dict[object, TripwireHits] = {}
        self._news_at = self._recorded_at = 0.0

    def add(self, source: Source) -> None:
        earlier = self._attempts.context.journal.of(TripwireHits, self._attempts.arm)
        source.offset = max((hit.until for hit in earlier if hit.log == source.log), default=0)
        self.sources.append(source)

    async def drain(self) -> None:
        """Read every log to its present end. That every node answers is also the barrier of rule 4."""
        relays = [source for source in self.sources if source.kind in ("relay", "kernel")]
        for _ in range(8 if relays and self._tripwires else 0):
            offsets = [source.offset for source in relays]
            await asyncio.sleep(QUIET)
            await self.look()
            mute = [each.started for each in relays if each.kind == "relay" and not (each.offset or each.ended)]
            if offsets == [each.offset for each in relays] and all(time.monotonic() - at > WARM_UP for at in mute):
                break
        while await self.look(flush=True):
            pass

    async def look(self, *, flush: bool = False) -> bool:
        """Scan what is new, and commit what was found. Returns whether there is more."""
        async with self._mutex:
            seen = [
                pair
                for pairs in await together(self._ask(hold, flush) for hold in self._holds.values())
                for pair in pairs
            ]
            suspects = self._suspects()
            hits = [hit for source, drained in seen for hit in self._hits(source, drained, suspects)]
            if hits or any(drained["ended"] and not source.ended for source, drained in seen):
                await barrier(self._holds.values())
            for source, drained in seen:
                self._advance(source, drained)
            self._gather(hits, now=flush)
            return any(drained["more"] for _, drained in seen)

    def record(self) -> None:
        """All or none, since a resumed run reads each log on from its last recorded hit."""
        hits, self._gathered, self._recorded_at = list(self._gathered.values()), {}, time.monotonic()
        with self._attempts.context.journal.writer.atomically():
            for hit in hits:
                self._attempts.context.journal.add(hit)
        self.fatal_hits += [hit for hit in hits if self._tripwires[hit.name].fatal]

    def _gather(self, hits: Sequence[TripwireHits], *, now: bool) -> None:
        """A first hit is recorded at once. More of the same are summed ever longer, or a soak would hold millions."""
        for hit in hits:
            key = hit.log, hit.name, hit.check, hit.repeat
            self._gathered[key] = self._gathered[key].joined(hit) if key in self._gathered else hit
            if key not in self._known:
                self._known.add(key)
                now, self._news_at = True, time.monotonic()
        if self._gathered and (now or time.monotonic() - self._recorded_at > (self._recorded_at - self._news_at) / 20):
            self.record()

    def mark(self) -> dict[str, int]:
        return {source.log: source.offset for source in self.sources}

    async def matches(self, pattern: str, since: Mapping[str, int]) -> bool:
        searches = (found(each.hold, each.job, {"log": pattern}, since.get(each.log, 0)) for each in self.sources)
        return any(await together(searches))

    async def _ask(self, hold: Hold, flush: bool) -> list[tuple[Source, Drained]]:
        sources = [source for source in self.sources if source.hold is hold]
        logs = {source.job: (source.offset, self._patterns(source)) for source in sources}
        drained: dict[str, Drained] = await hold.ask("drain", logs=logs, flush=flush)
        return [(source, drained[source.job]) for source in sources]

    def _patterns(self, source: Source) -> dict[str, str]:
        patterns = patterns_for(source.kind, self._tripwires)
        return {name: pattern for name, pattern in patterns.items() if name not in source.hopeless}

    def _hits(self, source: Source, drained: Drained, suspects: Sequence[str]) -> list[TripwireHits]:
        attempts, work = self._attempts, self._attempts.work
        during = not self.between and work.phase in (Phase.LAUNCH, Phase.CHECK)
        return [
            TripwireHits.model_validate(
                {"arm": attempts.arm, "attempt": attempts.number, "name": name, "node": source.hold.name, **tally}
                | {"check": work.check if during else None, "repeat": work.repeat, "suspects": suspects}
                | {"log": source.log, "until": drained["until"]}
            )
            for name, tally in drained["tallies"].items()
        ]

    def _advance(self, source: Source, drained: Drained) -> None:
        source.offset, source.ended = drained["until"], drained["ended"]
        source.hopeless.update(drained["gave_up"])
        watched = set(patterns_for(source.kind, self._tripwires))
        gap = drained["gap"]
        if source.ended and source.kind in ("relay", "kernel"):
            gap = "the kernel log cannot be read" if source.kind == "kernel" else "a `logs` command ended early"
        if source.hopeless and not gap:
            gap, watched = f"the tripwire {min(source.hopeless)} is too slow to match", source.hopeless & watched
        rank = self._attempts.context.plan.outline.rank(source.hold.name)
        if gap and any(self._tripwires[name].fatal for name in watched):
            self.gaps[source.log] = f"on rank {rank}, {gap}"
        elif gap and watched and source.log not in self._noted:
            self._noted.add(source.log)
            text = f"the count of {', '.join(sorted(watched))} may be short: on rank {rank}, {gap}"
            self._attempts.context.journal.add(Note(arm=self._attempts.arm, text=text))
        elif source.log in self.gaps and self.gaps[source.log].endswith("cannot be read"):
            del self.gaps[source.log]  # The file has appeared, and is read from its start.
