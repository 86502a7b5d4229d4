"""One launch of an arm's engine, from its first step to its verified teardown."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, Literal, TypeVar

from sparkqual.orchestrator.agent.wire import Command
from sparkqual.orchestrator.cluster.hold import Hold, Interrupted
from sparkqual.orchestrator.cluster.node import Halt
from sparkqual.orchestrator.conduct.attempts import Attempts, GivenUp
from sparkqual.orchestrator.conduct.excerpt import excerpt, troubled
from sparkqual.orchestrator.conduct.jobs import announce, chore, clear, found, stamped
from sparkqual.orchestrator.conduct.tasks import cancel, together
from sparkqual.orchestrator.conduct.watch import Source, Watch
from sparkqual.orchestrator.evidence.outcome import Outcome
from sparkqual.orchestrator.evidence.timeline import IncidentKind, Role
from sparkqual.orchestrator.spec.serve import LaunchStep, LogCommand, LogFile, Ranks, Until

T = TypeVar("T")
POLL = 0.05
LOOK_EVERY = 0.2
ALIVE_EVERY = 3.0
PORT_GRACE = 10.0
KERNEL_LOG = """
[ -n "$(journalctl -q -k -n 1 2>/dev/null)" ] && exec journalctl -q -k -f -n 0 -o cat
exec dmesg --follow-new
"""
"""Without the right to read it, journalctl follows nothing and never says so."""


class Died(Exception):
    """The engine ended by itself, and every node has answered since."""

    def __init__(self, node: str, reason: str, exit_status: int | None) -> None:
        super().__init__(reason)
        self.node, self.reason, self.exit = node, reason, exit_status
        self.outcome = Outcome.CRASHED if (exit_status or 0) > 128 else Outcome.FAILED


class Launch:
    """Each step is safe to repeat under the same `name`, which is how a later controller rejoins it."""

    def __init__(
        self, attempts: Attempts, holds: Mapping[str, Hold], name: str, suspects: Callable[[], Sequence[str]]
    ) -> None:
        self.holds, self.name = holds, name
        self.watch = Watch(attempts, holds, suspects)
        self._attempts, self._context = attempts, attempts.context
        self._serve = self._context.plan.serve
        self._tasks: list[asyncio.Task[None]] = []
        self._missing: str | None = None
        self._began = self._detached = False

    def troubled_since(self, moment: float) -> bool:
        return any(hold.node.troubled_since(moment) for hold in self.holds.values())

    async def make_room(self) -> None:
        """Otherwise a leftover server answers for the new one, or a new worker joins an old head."""
        if not self._serve.steps:
            return
        await self._arm_stop()
        if survivors := await clear(self.holds.values()):
            raise GivenUp(Outcome.BLOCKED, _survived(survivors))
        if taken := await self._open_ports(patience=1):
            raise GivenUp(Outcome.BLOCKED, f"{taken} is in use before the launch: stop whatever listens there")

    async def start(self, *, rejoin: bool = False) -> None:
        """Run the steps in order. With `rejoin`, they have all run, and are only picked up again."""
        serve = self._serve
        if serve.steps:
            self._began = True
            await self._arm_stop()
        self._tasks.append(asyncio.create_task(self._keep_watch()))
        for number, log in enumerate(serve.logs):
            if isinstance(log, LogFile):
                await together(self._follow(hold, f"file{number}", log.path) for hold in self._on(log.nodes))
        if any(wire.log == "kernel" for wire in self._context.plan.recipe.tripwires.values()):
            kernel: Command = {"run": KERNEL_LOG, "folder": "~", "env": {}, "secret": []}
            await together(self._spawn(hold, "kernel", kernel, "kernel") for hold in self.holds.values())
        for number, step in enumerate(serve.steps):
            await self.guard(self._step(number, step, rejoin))
        for number, log in enumerate(serve.logs):
            if isinstance(log, LogCommand):
                nodes = self._on(log.nodes)
                await together(
                    self._spawn(hold, f"relay{number}", self._command(hold, log.run), "relay") for hold in nodes
                )
        if serve.alive:
            self._tasks.append(asyncio.create_task(self._keep_asking()))

    async def guard(self, work: Coroutine[Any, Any, T]) -> T:
        """Do some work, unless the engine dies or a node is lost first."""
        task = asyncio.create_task(work)
        try:
            while True:
                self.raise_if_dead()
                if (await asyncio.wait([task], timeout=POLL))[0]:
                    return task.result()
        finally:
            await cancel(task)

    def raise_if_dead(self) -> None:
        vigils = self._context.custody.vigils
        for name, hold in self.holds.items():
            if not hold.intact or vigils[name].abandoned:
                raise Interrupted
        for task in self._tasks:
            if task.done():
                task.result()
        ended = [(each.started + each.ended["seconds"], each) for each in self.watch.sources if each.ended]
        for _, source in sorted(ended, key=lambda pair: pair[0]):
            assert source.ended
            if source.ended["killed"]:
                raise Interrupted(IncidentKind.CONTROLLER)
            if source.kind == "rank" or (source.kind == "step" and source.ended["exit"]):
                raise self._death_of(source, source.ended["exit"])
        if self._missing:
            raise Died(self._missing, f"the engine is gone from {self._rank(self._missing)}: `alive` failed", None)

    async def settle(self, *, thorough: bool) -> None:
        """Read every log to its end, and hear from every node. If `thorough`, ask `alive` first."""
        if thorough and self._serve.alive and self._detached:
            await self._heed(self._ask_alive())
        await self._heed(self.watch.drain())

    async def explanation(self, first: str | None = None) -> str:
        """Log lines for a failure: those of the rank that ended first, or else of the first that shows trouble."""
        ordered = sorted(self.watch.sources, key=lambda each: (each.hold.name != first, each.kind != "rank"))
        for source in ordered:
            ending = await source.mirror.read(max(0, source.offset - 16384), 65536)
            if ending and (source.hold.name == first or troubled(ending)):
                masked = self._context.journal.writer.mask.data(ending)
                return f"{self._rank(source.hold.name)}:\n{excerpt(masked)}"
        return ""

    async def let_go(self) -> None:
        """Stop watching, and leave the engine as it is."""
        await cancel(*self._tasks)
        self._tasks = []
        self.watch.record()

    async def tear_down(self) -> dict[str, str]:
        """Returns, for each hold under which something is left, what that is."""
        await self.let_go()
        survivors = await clear(self.holds.values())
        fouled = dict.fromkeys((hold.tenure for hold in survivors), _survived(survivors))
        with contextlib.suppress(Interrupted):
            if self._began and not fouled and (left := await self._remains()):
                fouled = {
                    hold.tenure: f"{left} after the teardown: give `serve` a `stop`" for hold in self.holds.values()
                }
        await self.copy_logs()
        return fouled

    async def copy_logs(self) -> None:
        async def copy(source: Source) -> None:
            with contextlib.suppress(Halt):
                size = (await source.hold.node.ask("scan", log=source.job, offset=0, patterns={}))["until"]
                await source.mirror.finish(size)

        await together(map(copy, self.watch.sources))

    async def _heed(self, work: Coroutine[Any, Any, None]) -> None:
        """Like `guard`, for work that goes on after the engine's death."""
        task = asyncio.create_task(work)
        try:
            while not (await asyncio.wait([task], timeout=POLL))[0]:
                with contextlib.suppress(Died):
                    self.raise_if_dead()
            task.result()
        finally:
            await cancel(task)

    async def _step(self, number: int, step: LaunchStep, rejoin: bool) -> None:
        kind: Literal["step", "rank"] = "step" if step.until == "exit" else "rank"
        sources = await together(
            self._spawn(hold, f"step{number}", self._command(hold, step.run, step.env), kind)
            for hold in self._on(step.nodes)
        )
        for source in () if rejoin else sources:
            while not await self._reached(source, step.until):
                await asyncio.sleep(POLL)
                await self.watch.look()

    async def _reached(self, source: Source, until: Literal["exit"] | Until | None) -> bool:
        if not isinstance(until, Until):
            return until is None or (source.ended is not None and source.ended["exit"] == 0)
        if until.port is not None:
            return await self._listens(source.hold, until.port)
        return bool(await found(source.hold, source.job, {"until": until.log or ""}))

    async def _spawn(
        self, hold: Hold, part: str, command: Command, kind: Literal["rank", "step", "relay", "kernel"]
    ) -> Source:
        job, watcher = f"{self.name}-{part}", kind in ("relay", "kernel")
        log, mirror = announce(self._attempts, hold, job, command["run"], Role.RANK)
        await hold.ask("start", job=job, command=stamped(self._attempts, command), lingers=True, watcher=watcher)
        return self._watched(Source(hold, job, log, mirror, kind, time.monotonic()))

    async def _follow(self, hold: Hold, part: str, template: str) -> None:
        job, path = f"{self.name}-{part}", self._context.scope(self._attempts.arm, hold.name).text(template)
        log, mirror = announce(self._attempts, hold, job, f"follow {path}", Role.RANK)
        await hold.ask("follow", log=job, folder=self._context.folder, path=path)
        self._watched(Source(hold, job, log, mirror, "file", time.monotonic()))

    def _watched(self, source: Source) -> Source:
        self.watch.add(source)
        self._tasks.append(asyncio.create_task(source.mirror.follow()))
        return source

    async def _keep_watch(self) -> None:
        while True:
            if not await self.watch.look():
                await asyncio.sleep(LOOK_EVERY)

    async def _keep_asking(self) -> None:
        self._detached = True
        while True:
            await asyncio.sleep(ALIVE_EVERY)
            await self._ask_alive()

    async def _ask_alive(self) -> None:
        if gone := [name for name, alive in (await self._alive()).items() if alive is False]:
            await self.watch.look()
            self._missing = self._missing or gone[0]

    async def _alive(self) -> dict[str, bool | None]:
        """None where the command itself timed out."""
        holds, alive = self.holds.values(), self._serve.alive or ""
        answers = await together(chore(hold, self._command(hold, alive)) for hold in holds)
        return {hold.name: None if code is None else code == 0 for hold, (code, _) in zip(holds, answers, strict=True)}

    async def _remains(self) -> str:
        if taken := await self._open_ports(PORT_GRACE):
            return f"{taken} is still open"
        living = [name for name, alive in (await self._alive()).items() if alive] if self._serve.alive else []
        return f"`alive` still succeeds on {self._rank(living[0])}" if living else ""

    async def _open_ports(self, patience: float) -> str:
        ports = [(self.holds[self._context.head], self._serve.port)]
        for step in self._serve.steps:
            if isinstance(step.until, Until) and step.until.port is not None:
                ports += [(hold, step.until.port) for hold in self._on(step.nodes)]
        deadline = time.monotonic() + patience
        for hold, port in ports:
            while await self._listens(hold, port):
                if time.monotonic() > deadline:
                    number = self._context.scope(self._attempts.arm, hold.name).port_of(port)
                    return f"port {number} on {self._rank(hold.name)}"
                await asyncio.sleep(POLL)
        return ""

    async def _listens(self, hold: Hold, port: str) -> bool:
        scope = self._context.scope(self._attempts.arm, hold.name)
        return bool(await hold.ask("port_open", hosts=["localhost", scope.node.address], port=scope.port_of(port)))

    async def _arm_stop(self) -> None:
        if stop := self._serve.stop:
            await together(hold.ask("on_clear", stop=self._command(hold, stop)) for hold in self.holds.values())

    def _death_of(self, source: Source, code: int | None) -> Died:
        who = self._rank(source.hold.name)
        reason = f"{who} exited with {code}" if source.kind == "rank" else f"a step on {who} exited with {code}"
        return Died(source.hold.name, reason, code)

    def _on(self, ranks: Ranks) -> list[Hold]:
        head, *workers = self.holds.values()
        return {Ranks.ALL: [head, *workers], Ranks.HEAD: [head], Ranks.WORKERS: workers}[ranks]

    def _command(self, hold: Hold, template: str, env: dict[str, str] | None = None) -> Command:
        return self._context.command(self._context.scope(self._attempts.arm, hold.name), template, env)

    def _rank(self, node: str) -> str:
        return f"rank {self._context.plan.outline.rank(node)}"


def _survived(survivors: Mapping[Hold, list[str]]) -> str:
    return "; ".join(f"on {hold.name}, {', '.join(left)} would not die" for hold, left in survivors.items())
