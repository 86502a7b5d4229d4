"""An unbroken hold on one node's lock. What was proven of the node is known to be true only while it lasts."""

from typing import Any

from sparkqual.orchestrator.agent.wire import Refusal
from sparkqual.orchestrator.cluster.node import Node
from sparkqual.orchestrator.evidence.timeline import IncidentKind


class Interrupted(Exception):
    """The infrastructure cut some work short. That is never a result."""

    def __init__(self, cause: IncidentKind | None = None) -> None:
        """`cause` is for when no hold was seen to end."""
        self.cause = cause


class Hold:
    def __init__(self, node: Node) -> None:
        self.node, self.name = node, node.name
        self.tenure = node.pulse["tenure"] or ""
        self.boot = node.pulse["boot"]
        self.ended_by: IncidentKind | None = None

    @property
    def intact(self) -> bool:
        return self.ended_by is None and self.node.pulse["tenure"] == self.tenure

    async def ask(self, do: str, **arguments: object) -> Any:
        return (await self.exchange(do, None, **arguments))[0]

    async def exchange(self, do: str, payload: bytes | None = None, /, **arguments: object) -> tuple[Any, bytes]:
        """An answer also proves that the node was there, in this boot and under this hold, after the question."""
        try:
            reply = await self.node.exchange(do, self.tenure, arguments, payload)
        except Refusal as refusal:
            if refusal.kind == "tenure" or not self.intact:
                raise Interrupted from None
            raise
        if not self.intact:
            raise Interrupted
        return reply
