"""Having the nodes: their locks, the resident engine's absence, and giving both back."""

import asyncio
import contextlib
import getpass
import random
import socket
import time
from collections.abc import Collection, Coroutine, Mapping

from sparkqual.orchestrator.agent.wire import Command
from sparkqual.orchestrator.cluster.hold import Hold, Interrupted
from sparkqual.orchestrator.cluster.node import Halt, Node
from sparkqual.orchestrator.conduct.journal import Journal
from sparkqual.orchestrator.conduct.readiness import await_ready
from sparkqual.orchestrator.conduct.tasks import cancel, together
from sparkqual.orchestrator.conduct.vacating import Vacating, failure
from sparkqual.orchestrator.conduct.vigil import Vigil
from sparkqual.orchestrator.evidence.errors import RecordError, Unavailable
from sparkqual.orchestrator.evidence.timeline import Attempt, Incident, IncidentKind, Phase, Step
from sparkqual.orchestrator.plan.plan import Plan

POLL = 0.2


class Busy(Unavailable):
    """Somebody else has a node's lock."""


class Custody:
    def __init__(self, nodes: Mapping[str, Node], plan: Plan, journal: Journal, wait: float) -> None:
        self.nodes = nodes
        self.holders: dict[str, str] = {}
        """Who has each node that we are queueing for."""
        self.fouled: dict[str, str] = {}
        """For a hold under which something of ours would not die: what."""
        self._plan, self._journal, self._wait = plan, journal, wait
        self._head = plan.hosts.nodes[0].name
        self._locks = {host.name: plan.hosts.lock_of(host) for host in plan.hosts.nodes}
        self._holder = f"sparkqual run {journal.writer.id} ({plan.recipe.name}) of {me()}"
        self._mutex = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._retaking: asyncio.Task[None] | None = None
        self._vacating = Vacating(nodes, plan.hosts, self._holder, self._shout)
        self._failure: BaseException | None = None
        self.vigils = {name: Vigil(node, nodes, plan, journal, self.spawn) for name, node in nodes.items()}

    def spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Background work that ends with the custody. Its failure is raised by the next `secure`."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def hold(self, name: str) -> Hold | None:
        """The latest hold on a node, intact or not."""
        return self.vigils[name].hold

    async def take(self) -> None:
        """Take every node, for the first time or after an earlier controller."""
        relied_on = {
            name: tenure
            for fact in self._journal.writer.facts
            if isinstance(fact, Attempt)
            for name, tenure in fact.tenures.items()
        }
        released = [step.phase for step in self._journal.of(Step, None)][-1:] == [Phase.DONE]
        for name in () if released else self._journal.machines.keys() & self.vigils.keys():
            self.vigils[name].owed = True
        for name, tenure in () if released else relied_on.items():
            pulse = self.nodes[name].pulse
            if pulse["tenure"] != tenure and pulse["boot"] == self._journal.machines[name].boot_id:
                self.vigils[name].report_broken_hold()
        self._journal.add(Step(phase=Phase.LOCK, nodes=tuple(self.nodes)))
        await self.secure(self.nodes, patience=self._wait)
        self._retaking = self.spawn(self._retake_idle())

    async def secure(self, names: Collection[str], patience: float | None = None) -> dict[str, Hold]:
        """Wait until these nodes answer and are ours, locked and ready."""
        while True:
            if self._failure:
                raise self._failure
            for name in names:
                await self.nodes[name].answering()
            if not self._broken(names):
                return {name: hold for name in names if (hold := self.hold(name))}
            with contextlib.suppress(Interrupted):
                async with self._mutex:
                    broken = self._broken(names)
                    if not await self._lock(broken):
                        await self._queue(max(self._wait, self._timeout) if patience is None else patience)
                        broken = list(self.nodes)
                await together(map(self._settle_in, broken))

    async def release(self, *, finished: bool) -> None:
        """A run that has `finished` waits for silent nodes, and leaves nothing there for a `resume`."""
        if self._retaking:
            await cancel(self._retaking)
        await self._unlock(patient=finished)
        for vigil in self.vigils.values() if finished else ():
            await vigil.accounted_for()
        await self._vacating.leave(forget=finished)

    async def close(self) -> None:
        await cancel(*self._tasks)
        for vigil in self.vigils.values():
            if vigil.look in vigil.node.listeners:
                vigil.node.listeners.remove(vigil.look)

    @property
    def _timeout(self) -> float:
        return self._plan.hosts.recovery.timeout

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            self._failure = self._failure or task.exception()

    def _broken(self, names: Collection[str]) -> list[str]:
        return [name for name in names if not ((hold := self.hold(name)) and hold.intact)]

    async def _retake_idle(self) -> None:
        """A node that reboots while no arm needs it must not be left free for long."""
        while True:
            await asyncio.sleep(2 * POLL)
            for name in self._broken(self.nodes):
                if self.nodes[name].silent_since is None and not self._journal.in_flight(name):
                    with contextlib.suppress(Interrupted, Halt):
                        async with self._mutex:
                            locked = bool(self._broken([name])) and await self._lock([name])
                        if locked:
                            await self._settle_in(name)

    async def _lock(self, names: Collection[str]) -> bool:
        """Try each lock in the one order that every run uses, and stop at the first that is somebody else's."""
        order = sorted(names, key=lambda name: self.nodes[name].pulse["boot"])
        for at, name in enumerate(order):
            if holder := await self.nodes[name].ask("lock", path=self._locks[name], holder=self._holder):
                await self._refuse_shared_lock(name, order[:at])
                self.holders = {name: holder}
                return False
        self.holders = {}
        return True

    async def _refuse_shared_lock(self, busy: str, taken: Collection[str]) -> None:
        """Otherwise a run would queue behind itself."""
        for name in taken:
            if await self.nodes[name].ask("lock_mark") == await self.nodes[busy].ask("lock_mark"):
                raise Unavailable(f"{busy} shares its `lock` with {name}. Put ${{{{ node.name }}}} in `lock`.")

    async def _queue(self, patience: float) -> None:
        """Wait holding nothing, so that two runs cannot each have half of the cluster."""
        (name, holder), *_ = self.holders.items()
        deadline, detail = time.monotonic() + patience, f"the lock on {name} is held by {holder}"
        if patience:
            action = "released the other nodes, and queued"
            self._journal.add(Incident(kind=IncidentKind.LOCK, node=name, detail=detail, action=action))
        while True:
            await self._unlock(patient=False)
            if time.monotonic() >= deadline:
                (name, holder), *_ = self.holders.items()
                raise Busy(f"the lock on {name} is held by {holder}")
            await asyncio.sleep(POLL * random.uniform(0.5, 1.5))
            if await self._lock(self.nodes):
                return

    async def _settle_in(self, name: str) -> None:
        vigil = self.vigils[name]
        async with vigil.settling:
            if not self._broken([name]):
                return
            hold, vigil.owed = Hold(vigil.node), True
            if not hold.tenure:
                raise Interrupted
            if survivors := await hold.ask("claim"):
                self.fouled[hold.tenure] = (
                    f"processes of an earlier run would not die on {name}: {', '.join(survivors)}"
                )
            if name == self._head and (resident := self._plan.hosts.resident) and not self._plan.outline.attached:
                await self._vacating.hear_of_failed_restart()
                code, output = await hold.ask("evict", stop=_at_home(resident.stop), start=_at_home(resident.start))
                if code != 0:
                    raise Halt(name, f"`resident.stop` {failure(code, output)}", "put that right")
            await await_ready(hold, self._journal, self._plan.hosts.recovery)
            vigil.hold = hold

    async def _unlock(self, *, patient: bool) -> None:
        owed = {name for name, vigil in self.vigils.items() if vigil.owed}
        for vigil in self.vigils.values():
            if vigil.hold:
                vigil.hold.ended_by = vigil.hold.ended_by or IncidentKind.LOCK
        await self._vacating.unlock(owed=owed, patient=patient)
        for vigil in self.vigils.values():
            vigil.owed = False

    def _shout(self, detail: str) -> None:
        with contextlib.suppress(RecordError):
            action = "start it by hand"
            self._journal.add(Incident(kind=IncidentKind.RESIDENT, node=self._head, detail=detail, action=action))


def _at_home(run: str) -> Command:
    return {"run": run, "folder": "~", "env": {}, "secret": []}


def me() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):
        return socket.gethostname()
