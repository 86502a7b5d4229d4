"""Giving nodes back as they were found: nothing of ours running, the resident engine up, the lock free."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Container, Coroutine, Mapping
from typing import Any

from sparkqual.orchestrator.cluster.hold import Hold, Interrupted
from sparkqual.orchestrator.cluster.node import Halt, Node
from sparkqual.orchestrator.conduct.tasks import together
from sparkqual.orchestrator.spec.hosts import Hosts


class Vacating:
    def __init__(self, nodes: Mapping[str, Node], hosts: Hosts, holder: str, shout: Callable[[str], None]) -> None:
        """`shout` is told when the resident engine may not be back."""
        self._nodes, self._hosts, self._holder = nodes, hosts, holder
        self._shout = functools.cache(shout)  # A run that queues unlocks many times, and says each thing once.
        self._head = hosts.nodes[0].name

    async def unlock(self, *, owed: Container[str], patient: bool) -> None:
        """`owed` are the nodes that we have used. Unless `patient`, a silent one is left to its lease."""

        async def each(do: str, names: list[str]) -> None:
            await together(self._vacate(self._nodes[name], do, name in owed, patient) for name in names)

        workers = [name for name in self._nodes if name != self._head]
        if not self._hosts.resident:
            return await each("unlock", list(self._nodes))
        await each("clear", workers)  # The resident engine will want them too.
        await each("unlock", [name for name in self._nodes if name == self._head])
        return await each("unlock", workers)

    async def hear_of_failed_restart(self) -> None:
        """A lease may have ended with nobody there to be told."""
        if self._head in self._nodes and (failed := await self._nodes[self._head].ask("unrestored")):
            self._shout(f"the resident engine was left DOWN as an earlier lease ended: its start {failure(*failed)}")

    async def leave(self, *, forget: bool) -> None:
        async def one(node: Node) -> None:
            with contextlib.suppress(Halt):
                await while_answering(node, node.ask("leave", forget=forget))

        await together(map(one, self._nodes.values()))

    async def _vacate(self, node: Node, do: str, owed: bool, patient: bool) -> None:
        hosts_resident = owed and node.name == self._head and self._hosts.resident
        try:
            # No lease restores the resident engine of a head that has rebooted, so that one is always waited for.
            work = self._discharge(node, do, owed)
            reply = await (work if patient or hosts_resident else while_answering(node, work))
        except Halt as halt:
            if hosts_resident:
                self._shout(f"the resident engine may be DOWN: {halt.why}")
        else:
            if do == "unlock" and reply[0] != 0:
                self._shout(f"the resident engine is DOWN: `resident.start` {failure(*reply)}")

    async def _discharge(self, node: Node, do: str, owed: bool) -> Any:
        """After a reboot, what we owe a node is on its disk, and is carried out by taking the lock once more."""
        lock = next(self._hosts.lock_of(host) for host in self._hosts.nodes if host.name == node.name)
        while True:
            await node.answering()
            boot = node.pulse["boot"]
            with contextlib.suppress(Interrupted):
                lapsed = owed and not node.pulse["tenure"]
                if lapsed and (holder := await node.ask("lock", path=lock, holder=self._holder)):
                    raise Halt(node.name, f"the lock on {node.name} has passed to {holder}", "wait for it")
                if owed:
                    await Hold(node).ask("claim")
            reply = await node.ask(do)
            if node.pulse["boot"] == boot:
                return reply


def failure(code: int | None, output: str) -> str:
    last = "".join(output.strip().splitlines()[-1:])
    return ("timed out" if code is None else f"exited with {code}") + (f": {last}" if last else "")


async def while_answering(node: Node, request: Coroutine[None, None, Any]) -> Any:
    task = asyncio.create_task(request)
    try:
        while not (await asyncio.wait([task], timeout=0.2))[0]:
            if node.silent_since is not None:
                raise Halt(node.name, f"{node.name} is silent", "its lease will clean up")
        return task.result()
    finally:
        task.cancel()
