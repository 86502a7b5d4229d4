"""Sampling each node's state, memory and GPU for viewers."""

import asyncio
import contextlib
import time

from sparkqual.orchestrator.cluster.node import Halt, Node
from sparkqual.orchestrator.conduct.custody import Custody
from sparkqual.orchestrator.conduct.journal import Journal
from sparkqual.orchestrator.evidence.outline import Outline
from sparkqual.orchestrator.evidence.samples import Gpu, NodeSample, NodeState
from sparkqual.orchestrator.evidence.timeline import Phase

EVERY = 2.0
GPU_EVERY = 5.0


async def read_gpu(node: Node) -> Gpu | None:
    """The busiest GPU of the node."""
    gpus = [
        Gpu.model_validate(dict(zip(("utilisation", "clock_mhz"), map(_number, row), strict=False)))
        for row in await node.ask("gpus")
    ]
    return max(gpus, key=lambda gpu: gpu.utilisation or 0, default=None)


class Telemetry:
    def __init__(self, custody: Custody, journal: Journal, outline: Outline) -> None:
        self._custody, self._journal = custody, journal
        self._engine_checks = {check.name for check in outline.checks if check.engine}
        self._gpus: dict[str, Gpu | None] = {}
        custody.spawn(self._sample())
        for node in custody.nodes.values():
            custody.spawn(self._watch_gpu(node))

    async def _sample(self) -> None:
        last: dict[str, NodeSample] = {}
        while True:
            for name, node in self._custody.nodes.items():
                state, memory = self._state(node), node.pulse["memory"] if node.silent_since is None else None
                if name not in last or last[name].state is not state or time.time() - last[name].at >= EVERY:
                    last[name] = NodeSample(
                        node=name,
                        state=state,
                        holder=self._custody.holders.get(name, ""),
                        total_bytes=memory["total"] if memory else None,
                        available_bytes=memory["available"] if memory else None,
                        gpu=self._gpus.get(name) if memory else None,
                    )
                    self._journal.writer.sample(last[name])
            await asyncio.sleep(0.25)

    async def _watch_gpu(self, node: Node) -> None:
        with contextlib.suppress(Halt):
            while True:
                if (machine := self._journal.machines.get(node.name)) and machine.gpu:
                    self._gpus[node.name] = await read_gpu(node)
                await asyncio.sleep(GPU_EVERY)

    def _state(self, node: Node) -> NodeState:
        vigil, step = self._custody.vigils[node.name], self._journal.in_flight(node.name)
        if node.silent_since is not None:
            return NodeState.REBOOTING if vigil.cycled else NodeState.SILENT
        if node.name in self._custody.holders:
            return NodeState.LOCKED
        if vigil.hold and vigil.hold.boot != node.pulse["boot"]:
            return NodeState.REBOOTING
        if step is None:
            return NodeState.IDLE
        if step.phase in (Phase.SYNC, Phase.BUILD):
            return NodeState.BUILDING
        serving = step.phase is Phase.LAUNCH or step.check in self._engine_checks
        return NodeState.SERVING if serving else NodeState.WORKING


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None
