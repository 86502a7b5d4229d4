"""Bringing an arm's nodes to a proven source and build, and back to them after any broken hold."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Collection

from sparkqual.orchestrator.agent.wire import Refusal
from sparkqual.orchestrator.cluster.hold import Hold, Interrupted
from sparkqual.orchestrator.conduct.attempts import Attempts, GivenUp, Work
from sparkqual.orchestrator.conduct.builder import Builder
from sparkqual.orchestrator.conduct.deployment import Workshop, deploy
from sparkqual.orchestrator.conduct.images import ToolFailed
from sparkqual.orchestrator.conduct.inputs import disagreement, hash_inputs
from sparkqual.orchestrator.conduct.tasks import together
from sparkqual.orchestrator.evidence.build import Build, BuildStatus
from sparkqual.orchestrator.evidence.outcome import Outcome
from sparkqual.orchestrator.evidence.timeline import CONTROLLER, Job, Phase, Role

BUILDING = Work(Phase.BUILD)


class Preparation:
    def __init__(self, attempts: Attempts) -> None:
        self._attempts, self._context = attempts, attempts.context
        self._arm = self._context.plan.outline.arm(attempts.arm)
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        earlier = [build for build in self._context.journal.of(Build, attempts.arm) if build.reused_from is None]
        self._built = {build.node for build in earlier if build.status is BuildStatus.VERIFIED}
        # Other arms have had the folder since this one last left it, so no proof from before then still holds.
        present = self._context.journal.since(attempts.arm, Phase.DONE) if earlier else []
        self._latest = {build.node: build for build in earlier if not build.status.proven or build in present}
        self._latest.pop(CONTROLLER, None)

    async def ready(self, names: Collection[str]) -> dict[str, Hold]:
        """Holds on these nodes, each with the arm's proven build. Nodes recover from incidents one by one."""
        while True:
            self._refuse_unproven()
            holds = await self._attempts.holds(names)
            for hold in holds.values():
                if fouled := self._context.custody.fouled.get(hold.tenure):
                    raise GivenUp(Outcome.BLOCKED, fouled)
            if not (pending := [name for name, hold in holds.items() if not self._covers(hold)]):
                return holds
            if CONTROLLER not in pending:
                self._attempts.enter(Work(Phase.SYNC), pending)
            try:
                await together(map(self._prepare, pending))
            except GivenUp as given_up:
                raise GivenUp(Outcome.BLOCKED, f"the build did not finish: {given_up.reason}") from None
            await self._context.journal.writer.flush()

    def forget(self, name: str) -> None:
        self._latest.pop(name, None)

    async def forget_disturbed(self) -> None:
        """A check may have rebuilt an artifact or edited the source, and the engine must not be launched from that."""

        async def look(build: Build) -> None:
            hold = self._context.custody.hold(build.node)
            with contextlib.suppress(Interrupted):
                if hold and hold.intact and build.status.proven and not await self.still_holds(hold, build):
                    self.forget(build.node)

        if any(job.role is Role.CHECK for job in self._context.journal.of(Job, self._arm.name)):
            await together(look(build) for build in list(self._latest.values()) if build.node != CONTROLLER)

    def record(self, build: Build) -> None:
        build = build.model_copy(update={"attempt": self._attempts.number, "at": time.time()})
        self._latest[build.node] = build
        if build.status is BuildStatus.VERIFIED:
            self._built.add(build.node)
        self._context.journal.add(build)

    def doubt(self, name: str, reason: str) -> None:
        self.record(self._latest[name].model_copy(update={"status": BuildStatus.UNCONFIRMED, "reason": reason}))

    async def still_holds(self, hold: Hold, build: Build) -> bool:
        """Whether a node is still as an earlier run proved it, found out without touching a file."""
        shop, spec = Workshop(hold, self._context.plan.recipe.name), self._context.plan.recipe.build
        if not build.status.proven or build.tree != self._arm.tree:
            return False
        if build.tree and await shop.ask("verify") != build.tree:
            return False
        if (await hash_inputs(self._context, self._arm.name, hold))[0] != build.inputs:
            return False
        try:
            return not spec or await Builder(self._attempts, shop, spec).holds(build.artifacts)
        except ToolFailed:
            return False

    def _covers(self, hold: Hold) -> bool:
        return hold.name in self._latest and self._latest[hold.name].tenure == hold.tenure

    def _refuse_unproven(self) -> None:
        for build in self._latest.values():
            if not build.status.proven:
                rank = self._context.plan.outline.rank(build.node)
                where = "the controller" if rank is None else f"rank {rank}"
                state = "failed" if build.status is BuildStatus.FAILED else f"is {build.status}"
                raise GivenUp(Outcome.BLOCKED, f"the build {state} on {where}: {build.reason}")

    async def _prepare(self, name: str) -> Hold:
        attempts, discards = self._attempts, 0
        async with self._turns[name]:
            while True:
                attempts.allow(BUILDING)
                holds = await attempts.holds([name])
                if self._covers(holds[name]):
                    return holds[name]
                attempt = attempts.number
                try:
                    if build := await self._make(holds):
                        self.record(build)
                    return holds[name]
                except Interrupted as interruption:
                    attempts.recovering()
                    await attempts.cut(BUILDING, holds, attempt, interruption.cause)
                except Refusal as refusal:
                    if refusal.kind != "discarded" or (discards := discards + 1) > 2:
                        raise

    async def _make(self, holds: dict[str, Hold]) -> Build | None:
        """None for a worker whose head did not build. The head's hold joins `holds` once the worker depends on it."""
        context, attempts, arm, (hold,) = self._context, self._attempts, self._arm, holds.values()
        shop = Workshop(hold, context.plan.recipe.name)
        spec = context.plan.recipe.build if hold.name != CONTROLLER else None
        earlier = sum(build.tenure == hold.tenure for build in context.journal.of(Build, arm.name))
        job = f"{attempts.prefix}-build-{hold.tenure}-{earlier}"
        rejoin = any(each.id == job for each in context.journal.of(Job, arm.name))
        # A build that an earlier controller started is still using the source that it verified.
        tree, sent = (arm.tree, 0) if rejoin else await deploy(shop, context.store, arm.tree, spec.keep if spec else ())
        source = Build(
            arm=arm.name,
            attempt=0,
            node=hold.name,
            tenure=hold.tenure,
            status=BuildStatus.SOURCE,
            tree=tree,
            sent_bytes=sent,
        )
        trouble = "" if tree == arm.tree else "its files do not make the arm's tree, even when sent afresh"
        if hold.name != CONTROLLER and not trouble:
            inputs, trouble = await hash_inputs(context, arm.name, hold)
            source = source.model_copy(update={"inputs": inputs})
            trouble = trouble or disagreement(context, source)
        if trouble:
            return source.model_copy(update={"status": BuildStatus.UNCONFIRMED, "reason": trouble})
        if spec is None:
            await shop.ask("bare", spare=[])
            return source
        builder = Builder(attempts, shop, spec)
        try:
            if spec.nodes == "head" and hold.name != context.head:
                holds[context.head] = head = await self._prepare(context.head)
                if not (built := self._latest[context.head]).status.proven:
                    return None
                return await builder.copy(source, Builder(attempts, Workshop(head, shop.recipe), spec), built)
            may_reuse = not rejoin and (not arm.rebuild or hold.name in self._built)
            return (may_reuse and await builder.reuse(source)) or await builder.build(source, job, rejoin=rejoin)
        except ToolFailed as failure:
            return source.model_copy(update={"status": BuildStatus.UNCONFIRMED, "reason": str(failure)})
