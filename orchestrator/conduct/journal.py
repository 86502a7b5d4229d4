"""The run's own view of what it has recorded. A resumed run decides everything from this."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar, cast

from sparkqual.orchestrator.evidence.frozen import Fact
from sparkqual.orchestrator.evidence.run import AnyFact
from sparkqual.orchestrator.evidence.timeline import Job, Machine, Phase, Step
from sparkqual.orchestrator.record.writer import Writer

F = TypeVar("F", bound=Fact)


class Journal:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.machines: dict[str, Machine] = {}
        self._index: defaultdict[tuple[type, str | None, str | None], list[AnyFact]] = defaultdict(list)
        self._steps: dict[str, Step] = {}
        self._jobs: dict[tuple[str, str], Machine | None] = {}
        for fact in writer.facts:
            self._file(fact)

    def add(self, fact: AnyFact) -> None:
        self._file(self.writer.add(fact))

    async def commit(self, fact: AnyFact) -> None:
        """Add a fact, and wait until a power cut could not take it back."""
        self.add(fact)
        await self.writer.flush()

    def of(self, kind: type[F], arm: str | None, check: str | None = None) -> Sequence[F]:
        """An arm's facts of one kind, in order: all of them, or those of one check."""
        return cast(Sequence[F], self._index[kind, arm, check])

    def since(self, arm: str, phase: Phase) -> list[AnyFact]:
        """All that was recorded after the arm last entered a phase, or from the start if it never did."""
        facts = self.writer.facts
        entries = (
            n for n, fact in enumerate(facts) if isinstance(fact, Step) and (fact.arm, fact.phase) == (arm, phase)
        )
        return facts[max(entries, default=-1) + 1 :]

    def booted_since(self, node: str, job: str) -> bool:
        """Whether a job was started on a node in an earlier boot than the present one."""
        return self._jobs.get((node, job), machine := self.machines.get(node)) is not machine

    def in_flight(self, node: str) -> Step | None:
        step = self._steps.get(node)
        return step if step and step.phase is not Phase.DONE else None

    def _file(self, fact: AnyFact) -> None:
        if isinstance(fact, Machine):
            self.machines[fact.node] = fact
            return
        self._index[type(fact), fact.arm, None].append(fact)
        if check := getattr(fact, "check", None):
            self._index[type(fact), fact.arm, check].append(fact)
        if isinstance(fact, Job):
            self._jobs[fact.node, fact.id] = self.machines.get(fact.node)
        if isinstance(fact, Step) and fact.arm and fact.phase is not Phase.RECOVER:
            self._steps.update(dict.fromkeys(fact.nodes, fact))
