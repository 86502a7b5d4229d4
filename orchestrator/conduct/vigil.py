"""Watching over one node: every silence, reboot and broken hold becomes an incident."""

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import Callable, Coroutine, Mapping

from sparkqual.orchestrator.cluster.dialler import SshDialler
from sparkqual.orchestrator.cluster.hold import Hold
from sparkqual.orchestrator.cluster.node import Halt, Node
from sparkqual.orchestrator.conduct import postmortem
from sparkqual.orchestrator.conduct.journal import Journal
from sparkqual.orchestrator.evidence.errors import RecordError
from sparkqual.orchestrator.evidence.timeline import Incident, IncidentKind, Step
from sparkqual.orchestrator.plan.plan import Plan

ABANDON = 30.0
"""After this long without a node that its peers have lost too, no collective is still waiting for it."""
POWER_CYCLE_TIMEOUT = 300
Spawn = Callable[[Coroutine[None, None, None]], asyncio.Task[None]]


class Vigil:
    def __init__(self, node: Node, peers: Mapping[str, Node], plan: Plan, journal: Journal, spawn: Spawn) -> None:
        self.node = node
        self.hold: Hold | None = None
        self.abandoned = False
        self.cycled = False
        self.owed = False
        """We have used the node, and not yet left it as it was."""
        self.settling = asyncio.Lock()
        self._peers = [peer for peer in peers.values() if peer is not node]
        self._plan, self._journal, self._spawn = plan, journal, spawn
        known = journal.machines.get(node.name)
        self._boot = known.boot_id if known else node.pulse["boot"]
        self._waiting: asyncio.Task[None] | None = None
        self._silent_since: float | None = None
        self._in_flight: Step | None = None
        self._inquest: asyncio.Task[None] | None = None
        node.listeners.append(self.look)
        self.look()

    async def accounted_for(self) -> None:
        if self._inquest:
            await asyncio.wait([self._inquest])
        if halt := self.node.halt:
            self._report(IncidentKind.LINK, halt.why, f"the run needed it no more: {halt.todo}", None)

    def look(self) -> None:
        node, hold = self.node, self.hold
        if node.silent_since is not None and self._waiting is None:
            self._silent_since, self._in_flight = node.silent_since, self._journal.in_flight(node.name)
            self._waiting = self._spawn(self._wait(node.silent_since))
        if node.pulse["boot"] != self._boot:
            if hold and hold.ended_by is None:
                hold.ended_by = IncidentKind.POWER_CYCLE if self.cycled else IncidentKind.REBOOT
            self._inquest = self._spawn(self._report_reboot(self._boot, self._step(), self._away(), self.cycled))
            self._boot, self._silent_since = node.pulse["boot"], None
        elif hold and hold.ended_by is None and not hold.intact:
            hold.ended_by = self.report_broken_hold()
        if node.silent_since is None and self._waiting:
            if self._silent_since is not None:
                detail = f"{node.name} was silent{self._away()}, and came back in the same boot"
                self._report(IncidentKind.LINK, detail, "reattached", self._step())
            self._waiting.cancel()
            self._waiting, self._silent_since, self.abandoned, self.cycled = None, None, False, False

    def report_broken_hold(self) -> IncidentKind:
        name, step = self.node.name, self._step()
        if floored := self.node.pulse["floored"]:
            detail = f"{name} reached its memory floor: {floored}"
            self._report(IncidentKind.MEMORY, detail, "the node killed the arm's processes", step)
            return IncidentKind.MEMORY
        detail = f"the lock on {name} lapsed: the lease ran out, or the agent was killed"
        self._report(IncidentKind.LOCK, detail, "the lock is taken again, and the build verified again", step)
        return IncidentKind.LOCK

    def _step(self) -> Step | None:
        return self._in_flight if self._waiting else self._journal.in_flight(self.node.name)

    def _away(self) -> str:
        return f" for {time.monotonic() - self._silent_since:.0f} s" if self._silent_since else ""

    def _report(self, kind: IncidentKind, detail: str, action: str, step: Step | None) -> None:
        where = step.model_dump(include={"arm", "check", "case"}) if step else {}
        detail += f" (in flight: {_described(step)})" if step else ""
        with contextlib.suppress(RecordError):  # The run meets it at its next fact, and still needs this node watched.
            self._journal.add(Incident(kind=kind, node=self.node.name, detail=detail, action=action, **where))

    async def _report_reboot(self, boot: str, step: Step | None, away: str, cycled: bool) -> None:
        why = "cause unknown"
        try:
            with contextlib.suppress(Halt):
                why = postmortem.cause(*await self.node.ask("last_words", boot=boot))
        finally:
            detail = f"{self.node.name} rebooted{' after our power cycle' if cycled else ''}"
            detail += f", silent{away}; {why}" if away else f"; {why}"
            action = "the lock is taken again, the build verified again, and only unfinished work repeated"
            self._report(IncidentKind.REBOOT, detail, action, step)

    async def _wait(self, since: float) -> None:
        host = next(host for host in self._plan.hosts.nodes if host.name == self.node.name)
        timeout = self._plan.hosts.recovery.timeout
        # A Spark that reboots by itself is back in a few minutes, so the plug waits for half of the time allowed.
        may_cycle = host.power_cycle if not self._plan.outline.attached else None
        deadline = since + timeout
        while (now := time.monotonic()) < deadline:
            due = may_cycle and now - since >= timeout / 2
            if (due or (now - since >= ABANDON and not self.abandoned)) and await self._lost_to_all():
                self.abandoned = True
                if due and may_cycle:
                    await self._power_cycle(may_cycle)
                    may_cycle, deadline = None, time.monotonic() + timeout
            await asyncio.sleep(min(1, timeout / 10))
        last = self.node.dialler.last_failure if isinstance(self.node.dialler, SshDialler) else ""
        why = f"{self.node.name} has not answered{self._away()}" + (f" ({last.splitlines()[0]})" if last else "")
        self.node.give_up(Halt(self.node.name, why, "check its link, and power-cycle it if it is wedged"))

    async def _lost_to_all(self) -> bool:
        """If a peer still hears its sshd, or we hear nobody at all, the fault may be in our own link."""
        assert isinstance(self.node.dialler, SshDialler)
        route = self.node.dialler.route
        host = next(host for host in self._plan.hosts.nodes if host.name == self.node.name)
        questions = [
            asyncio.wait_for(peer.ask("reaches", host=address, port=route.port), 6)
            for peer in [peer for peer in self._peers if peer.silent_since is None][:3]
            for address in {route.host, host.address or route.host}
        ]
        answers = await asyncio.gather(*questions, return_exceptions=True)
        if any(answer is True for answer in answers):
            return False
        return False in answers or not self._peers or await _accepts_and_is_mute(route.host, route.port)

    async def _power_cycle(self, command: str) -> None:
        self.cycled = True
        pipe = asyncio.subprocess
        process = await asyncio.create_subprocess_exec(
            *("bash", "-eo", "pipefail", "-c", command),
            cwd=self._plan.hosts_folder if os.path.isdir(self._plan.hosts_folder) else None,
            stdin=pipe.DEVNULL,
            stdout=pipe.DEVNULL,
            stderr=pipe.DEVNULL,
            start_new_session=True,
        )
        detail = f"{self.node.name} was silent{self._away()}, and its peers had lost it too"
        self._report(IncidentKind.POWER_CYCLE, detail, "ran its `power_cycle` command", self._step())
        try:
            if code := await asyncio.wait_for(process.wait(), POWER_CYCLE_TIMEOUT):
                detail = f"the `power_cycle` command of {self.node.name} exited with {code}"
                self._report(IncidentKind.POWER_CYCLE, detail, "waited on", None)
        except TimeoutError:
            os.killpg(process.pid, signal.SIGKILL)


async def _accepts_and_is_mute(host: str, port: int) -> bool:
    try:
        reader, writer = await asyncio.wait_for(asyncio.open_connection(host, port), 3)
    except OSError:
        return False
    try:
        await asyncio.wait_for(reader.read(1), 3)
    except OSError as error:
        return isinstance(error, TimeoutError)
    finally:
        writer.close()
    return False


def _described(step: Step) -> str:
    work = f"check {step.check}" if step.check else step.phase
    return f"{step.arm}, {work}" + (f", case {step.case}" if step.case else "")
