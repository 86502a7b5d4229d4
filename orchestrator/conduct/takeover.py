"""An engine that is already up: left by an earlier controller of this run, or kept up by an earlier run."""

import contextlib
import time
from collections.abc import Mapping, Sequence

from sparkqual.orchestrator.cluster.hold import Hold, Interrupted
from sparkqual.orchestrator.conduct.attempts import Attempts, Work
from sparkqual.orchestrator.conduct.handover import Kept
from sparkqual.orchestrator.conduct.jobs import clear
from sparkqual.orchestrator.conduct.launch import Died
from sparkqual.orchestrator.conduct.salvage import deaths, fetch_logs, launch_of, logs_of, unseen
from sparkqual.orchestrator.conduct.serving import LAUNCHING, Serving
from sparkqual.orchestrator.evidence.measurement import CaseResult, Measurement, Reading
from sparkqual.orchestrator.evidence.outcome import LAUNCH, Outcome
from sparkqual.orchestrator.evidence.run import AnyFact
from sparkqual.orchestrator.evidence.timeline import Attempt, Job, Note, Phase, Role, Step


class Takeover:
    """Gives a `Serving` a launch that it did not begin."""

    def __init__(self, attempts: Attempts, serving: Serving) -> None:
        self._attempts, self._serving = attempts, serving
        self._context, self._journal = attempts.context, attempts.context.journal

    async def adopt(self, kept: Kept, holds: Mapping[str, Hold]) -> bool:
        """Take over an engine that an earlier run kept up. Its logs are read from their start."""
        serving = self._serving
        self._attempts.enter(LAUNCHING)
        began = time.monotonic()
        await self._pick_up(kept.launch, holds, between=True)
        if serving.launch is None or not await serving.fit(serving.launch):
            await serving.tear_down()
            return False
        serving.launch.watch.between = False
        detail = (await serving.client.describe()).model_copy(update={"warm_from": kept.run})
        await serving.record(Reading(outcome=Outcome.PASSED, reason="the engine was warm", detail=detail), began)
        return True

    async def rejoin(self) -> None:
        """Pick up the engine that an earlier controller of this run left, or account for its end."""
        facts = self._since_teardown()
        jobs = [fact for fact in facts if isinstance(fact, Job) and fact.role is Role.RANK and fact.id]
        if self._serving.launch or not jobs:
            return
        name, holds = launch_of(jobs[-1]), await self._context.custody.secure(self._attempts.nodes)
        superseded = any(isinstance(fact, Attempt) for fact in facts[facts.index(jobs[-1]) :])
        if superseded or not self._attempts.unbroken(holds):
            await self._salvage(name, holds, facts, logs_of(jobs, name))
        elif any(isinstance(fact, Measurement) and fact.check == LAUNCH for fact in facts):
            await self._carry_on(name, holds, facts)
        else:
            self._serving.unfinished = {self._attempts.number: name}

    def _since_teardown(self) -> list[AnyFact]:
        """What this run itself has recorded, of this arm or of none, since the arm's last teardown."""
        arm = self._attempts.arm
        return [
            fact
            for fact in self._journal.since(arm, Phase.TEARDOWN)
            if getattr(fact, "arm", arm) in (arm, None) and not getattr(fact, "reused_from", None)
        ]

    async def _salvage(self, name: str, holds: Mapping[str, Hold], facts: Sequence[AnyFact], jobs: list[Job]) -> None:
        """The launch is lost: tell what its logs show, and clear what is left of it."""
        plan, nodes = self._context.plan, self._context.custody.nodes
        rebooted = any(self._journal.booted_since(job.node, job.id) for job in jobs)
        for phrase in [*await unseen(plan, facts, name, nodes), *await deaths(plan, facts, name, nodes)]:
            self._note_unwatched(phrase, doubts=not rebooted)
        await self._journal.commit(Step(arm=self._attempts.arm, phase=Phase.TEARDOWN, nodes=self._attempts.nodes))
        await clear(holds.values())
        await fetch_logs(self._journal.writer, jobs, nodes)

    async def _carry_on(self, name: str, holds: Mapping[str, Hold], facts: Sequence[AnyFact]) -> None:
        """The launch had its outcome. A death since then casts doubt, unless the last result explains it."""
        steps = [fact for fact in facts if isinstance(fact, Step) and fact.check]
        self._attempts.work = Work(Phase.CHECK, steps[-1].check) if steps else LAUNCHING
        results = [fact for fact in facts if isinstance(fact, CaseResult | Measurement)]
        explained = bool(results) and _outcome(results[-1]) is not Outcome.PASSED
        if (death := await self._pick_up(name, holds)) and not explained:
            self._note_unwatched(death.reason, doubts=True)

    async def _pick_up(self, name: str, holds: Mapping[str, Hold], *, between: bool = False) -> Died | None:
        launch = self._serving.track(name, holds)
        self._serving.suspect = True
        launch.watch.between = between
        try:
            with contextlib.suppress(Died):
                await launch.start(rejoin=True)
            await launch.settle(thorough=True)
            launch.raise_if_dead()
        except Interrupted:
            await self._serving.tear_down()
        except Died as death:
            return death
        return None

    def _note_unwatched(self, phrase: str, *, doubts: bool) -> None:
        text = f"while no controller was watching, {phrase}"
        self._journal.add(Note(arm=self._attempts.arm, text=text, doubts=doubts))


def _outcome(result: CaseResult | Measurement) -> Outcome:
    return result.case.outcome if isinstance(result, CaseResult) else result.reading.outcome
