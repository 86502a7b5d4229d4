"""An arm's engine: launched when a check first needs it, and again whenever it is lost."""

import asyncio
import contextlib
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from functools import partial

from sparkqual.orchestrator.checks.kinds import KINDS
from sparkqual.orchestrator.client.engine import Engine
from sparkqual.orchestrator.cluster.hold import Hold, Interrupted
from sparkqual.orchestrator.conduct.attempts import Attempts, GivenUp, Work
from sparkqual.orchestrator.conduct.handover import Kept
from sparkqual.orchestrator.conduct.jobs import barrier
from sparkqual.orchestrator.conduct.launch import POLL, Died, Launch
from sparkqual.orchestrator.conduct.preparation import Preparation
from sparkqual.orchestrator.conduct.verification import mismatches
from sparkqual.orchestrator.evidence.measurement import Measurement, Reading
from sparkqual.orchestrator.evidence.outcome import LAUNCH, Outcome
from sparkqual.orchestrator.evidence.serving import LaunchDetail
from sparkqual.orchestrator.evidence.timeline import Note, Phase

LAUNCHING = Work(Phase.LAUNCH, LAUNCH)
CHECKUP = 60.0
"""How long an engine that has just failed a case, or lost a link, has to show that it still works."""


class Serving:
    def __init__(self, attempts: Attempts, preparation: Preparation, client: Engine) -> None:
        self.client = client
        self.launch: Launch | None = None
        self.in_flight: Counter[str] = Counter()
        self.landed: set[str] = set()
        """The requests that have ended since the logs were last read."""
        self.suspect = False
        """A failure may have left the engine dead or hung."""
        self.unfinished: dict[int, str] = {}
        """A launch that an earlier controller began, under the attempt that may go on with it."""
        self._attempts, self._preparation, self._context = attempts, preparation, attempts.context
        self._serve = self._context.plan.serve
        self._arm = self._context.plan.outline.arm(attempts.arm)
        checks = self._context.plan.recipe.checks
        self._generates = any(KINDS[checks[name].kind].generates for name in self._arm.expect if name != LAUNCH)
        self._sound_at = time.monotonic()

    @classmethod
    @contextlib.asynccontextmanager
    async def of(cls, attempts: Attempts, preparation: Preparation) -> AsyncIterator["Serving"]:
        context = attempts.context
        serve, scope = context.plan.serve, context.scope(attempts.arm, context.head)
        head, place = context.custody.nodes[context.head], (scope.text(serve.host), scope.port)
        url, dial = f"http://127.0.0.1:{await head.forward(*place)}", partial(head.dial, *place)
        key, model = (scope.text(each) if each else None for each in (serve.api_key, serve.model))
        async with Engine(url, api_key=key, model=model, extra=serve.extra, dial=dial) as client:
            serving = cls(attempts, preparation, client)
            try:
                yield serving
            finally:
                if serving.launch:
                    await serving.launch.let_go()

    async def ready(self) -> Launch:
        """A launch that is serving. Gives up, for good, after one that failed."""
        while True:
            if failed := next((each for each in self._launches() if each.reading.outcome is not Outcome.PASSED), None):
                raise GivenUp(Outcome.BLOCKED, f"the engine did not launch: {failed.reading.reason}")
            if self.launch and await self.fit(self.launch):
                return self.launch
            if self.launch:
                with contextlib.suppress(Interrupted):
                    await self.launch.settle(thorough=False)
            await self.tear_down()
            await self._launch()

    def track(self, name: str, holds: Mapping[str, Hold]) -> Launch:
        """Make the launch of this name the arm's engine. Nothing is started."""
        self.launch = Launch(self._attempts, holds, name, self._suspects)
        return self.launch

    async def recover(self, holds: Mapping[str, Hold]) -> None:
        """Stop the surviving ranks, unless only a link was lost and the engine may have come through."""
        vigils = self._context.custody.vigils
        if any(not hold.intact or vigils[name].abandoned for name, hold in holds.items()):
            await self.tear_down()
        self.suspect = True

    async def conclude(self, *, keep: float) -> Kept | None:
        """Read the logs to their end, and then tear down, or leave the engine for `keep` seconds."""
        if launch := self.launch:
            launch.watch.between = True
            served = all(each.reading.outcome is Outcome.PASSED for each in self._launches())
            try:
                await launch.settle(thorough=served)
                launch.raise_if_dead()
            except Interrupted:
                keep = 0
            except Died as death:
                if served and not self.suspect and not launch.troubled_since(self._sound_at):
                    reading = Reading(outcome=death.outcome, reason=f"after the last check, {death}", exit=death.exit)
                    await self.record(reading, time.monotonic(), first=death.node)
                served = False
            else:
                # A gap spoils only a check that passed, and a tripwire rejects whatever the checks came to.
                if served and (gap := next(iter(launch.watch.gaps.values()), None)):
                    text = f"a tripwire could have fired unseen: {gap}"
                    self._context.journal.add(Note(arm=self._arm.name, text=text, doubts=True))
            if keep and self._serve.steps:
                await launch.let_go()
                await launch.copy_logs()
                tenures = {name: hold.tenure for name, hold in launch.holds.items()}
                run, until = self._context.journal.writer.id, time.time() + keep
                return Kept(
                    run=run, arm=self._arm.name, launch=launch.name, served=served, tenures=tenures, until=until
                )
        await self.tear_down()
        return None

    async def tear_down(self) -> None:
        if (launch := self.launch) is None:
            return
        self.launch, self.suspect = None, False
        await launch.let_go()
        # On disk before the first kill, so that no later controller reads our own work as a crash.
        self._attempts.enter(Work(Phase.TEARDOWN))
        await self._context.journal.writer.flush()
        if fouled := await launch.tear_down():
            self._context.custody.fouled |= fouled
            text = f"the teardown is unproven: {next(iter(fouled.values()))}"
            self._context.journal.add(Note(arm=self._arm.name, text=text, doubts=True))

    def _launches(self) -> list[Measurement]:
        measurements = self._context.journal.of(Measurement, self._arm.name, LAUNCH)
        return [each for each in measurements if each.launch == self._attempts.launch]

    def _suspects(self) -> list[str]:
        self.in_flight, landed, self.landed = +self.in_flight, self.landed, set()
        return sorted({*self.in_flight, *landed})[:64]

    async def fit(self, launch: Launch) -> bool:
        """An engine that dies with no such excuse is not replaced in silence: the next check finds it dead."""
        if not self.suspect and not launch.troubled_since(self._sound_at):
            return all(hold.intact for hold in launch.holds.values())
        return await self.works(launch)

    async def works(self, launch: Launch) -> bool:
        try:
            while launch.troubled_since(began := time.monotonic()):
                await launch.guard(asyncio.sleep(POLL))
            async with asyncio.timeout(min(CHECKUP, self._serve.timeout)):
                if await launch.guard(self._unready()):
                    return False
            await self._describe(launch)
            await launch.settle(thorough=True)
            launch.raise_if_dead()
        except (Interrupted, Died, TimeoutError):
            return False
        self.suspect, self._sound_at = False, began
        return True

    async def answers(self) -> bool:
        return await self.client.answers(self._serve.ready)

    async def account(self, death: Died) -> str:
        """Who sent a SIGKILL, as far as the evidence goes."""
        if death.exit != 137:
            return death.reason
        node = self._context.custody.nodes[death.node]
        _, kernel = await node.ask("last_words", boot=node.pulse["boot"])
        if kills := [line for line in kernel or () if "Out of memory" in line]:
            return f"{death.reason}, and the kernel log says: {kills[-1][:200]}"
        log = "the kernel log is unreadable" if kernel is None else "the kernel log shows no out-of-memory kill"
        return f"{death.reason}: something other than sparkqual killed it, and {log}"

    async def _unready(self) -> str:
        if not await self.answers():
            return f"{self._serve.ready} did not answer"
        return (await self.client.generates() or "") if self._generates else ""

    async def _describe(self, launch: Launch) -> LaunchDetail:
        """What a lost link left unanswered would pass for what the engine lacks, and shape every later request."""
        while self._generates:
            began = time.monotonic()
            detail = await launch.guard(self.client.describe())
            await launch.guard(barrier(launch.holds.values()))
            if not launch.troubled_since(began):
                return detail
        return LaunchDetail()

    async def _launch(self) -> None:
        attempts, began = self._attempts, time.monotonic()
        try:
            attempts.allow(LAUNCHING)
            if not self.unfinished:
                await self._preparation.forget_disturbed()
            holds = await self._preparation.ready(attempts.nodes)
        except GivenUp as given_up:
            return await self.record(Reading(outcome=given_up.outcome, reason=given_up.reason), began)
        name, attempt = self.unfinished.pop(attempts.number, None), attempts.number
        launch = self.track(name or f"{attempts.prefix}-engine{os.urandom(4).hex()}", holds)
        attempts.enter(LAUNCHING)
        self._sound_at = began = time.monotonic()
        try:
            reading, first = await self._bring_up(launch, fresh=name is None)
            await launch.settle(thorough=False)
            if reading.outcome is not Outcome.PASSED and launch.troubled_since(began):
                raise Interrupted
            await self.record(reading, began, first)
        except Interrupted as interruption:
            await self.tear_down()
            attempts.recovering()
            await attempts.cut(LAUNCHING, holds, attempt, interruption.cause)
        return None

    async def _bring_up(self, launch: Launch, *, fresh: bool) -> tuple[Reading, str | None]:
        """The launch's reading, and the node whose log tells of it best."""
        serve, began, waiting_for = self._serve, time.monotonic(), "a step did not finish"
        try:
            async with asyncio.timeout(serve.timeout):
                if fresh:
                    await launch.make_room()
                await launch.start()
                while waiting_for := await launch.guard(self._unready()):
                    if not serve.steps and not self._launches() and not await self._port_open(launch):
                        raise GivenUp(Outcome.BLOCKED, "there is no engine to attach to: nothing listens on its port")
                    await launch.guard(asyncio.sleep(min(1, max(POLL, (time.monotonic() - began) / 20))))
            detail = await self._describe(launch)
            await self._verify(launch)
        except Died as death:
            # With 125, docker and podman say that they could not start the container.
            outcome = Outcome.BLOCKED if death.exit in (125, 126, 127) else death.outcome
            return Reading(outcome=outcome, reason=await self.account(death), exit=death.exit), death.node
        except GivenUp as given_up:
            return Reading(outcome=given_up.outcome, reason=given_up.reason), None
        except TimeoutError:
            reason = f"not ready within {serve.timeout:g} s: {waiting_for or 'no generation finished'}"
            return Reading(outcome=Outcome.INCOMPLETE, reason=reason), self._context.head
        detail = detail.model_copy(update={"seconds": time.monotonic() - began})
        return Reading(outcome=Outcome.PASSED, detail=detail), None

    async def _port_open(self, launch: Launch) -> bool:
        scope = self._context.scope(self._arm.name, self._context.head)
        host = scope.text(self._serve.host)
        return host != "localhost" or bool(
            await launch.holds[scope.node.name].ask("port_open", hosts=[host], port=scope.port)
        )

    async def _verify(self, launch: Launch) -> None:
        if self._serve.verify:
            wrong = await launch.guard(mismatches(self._context, self._arm.name, launch.holds, self._serve.verify))
            for node, reason in wrong.items():
                self._preparation.doubt(node, reason)
            for node, reason in wrong.items():
                raise GivenUp(Outcome.BLOCKED, f"the arm is unconfirmed on {node}: {reason}")

    async def record(self, reading: Reading, began: float, first: str | None = None) -> None:
        """Commit the outcome of the `launch` check. The log of the node `first` tells of it best."""
        launch, pattern = self.launch, self._arm.expect[LAUNCH].log
        bad = launch is not None and (reading.outcome is not Outcome.PASSED or bool(launch.watch.fatal_hits))
        sources = sorted(launch.watch.sources, key=lambda source: source.hold.name != first) if launch else []
        await self._context.journal.commit(
            Measurement(
                arm=self._arm.name,
                check=LAUNCH,
                launch=self._attempts.launch,
                attempt=self._attempts.number,
                nodes=self._attempts.nodes,
                reading=reading,
                seconds=time.monotonic() - began,
                logs=tuple(source.log for source in sources),
                matched=pattern if launch and bad and pattern and await launch.watch.matches(pattern, {}) else None,
                excerpt=await launch.explanation(first) if launch and bad else "",
            )
        )
