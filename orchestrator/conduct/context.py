"""All that the arms of one run share."""

import asyncio
from dataclasses import dataclass, field

from sparkqual.orchestrator.agent.wire import Command
from sparkqual.orchestrator.cluster.cluster import Session, controller_node
from sparkqual.orchestrator.cluster.hold import Hold
from sparkqual.orchestrator.cluster.node import Node
from sparkqual.orchestrator.conduct.custody import Custody
from sparkqual.orchestrator.conduct.handover import Handover, Kept, Options
from sparkqual.orchestrator.conduct.journal import Journal
from sparkqual.orchestrator.conduct.requests import Requests
from sparkqual.orchestrator.evidence.build import Build
from sparkqual.orchestrator.evidence.timeline import CONTROLLER
from sparkqual.orchestrator.plan.plan import Plan
from sparkqual.orchestrator.plan.scope import scope_for
from sparkqual.orchestrator.record.record import Record
from sparkqual.orchestrator.source.store import Store
from sparkqual.orchestrator.spec.template import Scope


@dataclass
class Context:
    plan: Plan
    record: Record
    journal: Journal
    custody: Custody
    store: Store
    secrets: dict[str, str]
    handover: Handover
    requests: Requests
    kept: Kept | None = None
    """The engine that this run leaves serving."""
    pinned: list[str] = field(default_factory=list)
    """The builds that `--preflight` made for later, which nodes must not let go."""
    sighted: list[Build] = field(default_factory=list)
    """Each node's `inputs` as soon as they are hashed, long before its build is recorded."""
    _controller: Node | None = None
    _opening: asyncio.Lock = field(default_factory=asyncio.Lock)
    controller_turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """The controller has one source folder, so arms that run side by side take turns with it."""
    _scopes: dict[tuple[str, str], Scope] = field(default_factory=dict)

    @property
    def options(self) -> Options:
        return self.handover.options

    @property
    def head(self) -> str:
        return self.plan.hosts.nodes[0].name

    @property
    def folder(self) -> str:
        """The source folder, under a node's work folder. Every arm uses it, so that kept builds find their paths."""
        return f"src/{self.plan.recipe.name}"

    def scope(self, arm: str, node: str, *, url: str | None = None, path: str | None = None) -> Scope:
        if not (usual := url is None and path is None) or (arm, node) not in self._scopes:
            homes = {name: machine.home for name, machine in self.journal.machines.items()}
            scope = scope_for(self.plan, arm, node, homes=homes, secrets=self.secrets, url=url, path=path)
            return self._scopes.setdefault((arm, node), scope) if usual else scope
        return self._scopes[arm, node]

    def command(self, scope: Scope, template: str, env: dict[str, str] | None = None) -> Command:
        environment = scope.environment(env or {})
        secret = [name for name, value in environment.items() if any(each in value for each in self.secrets.values())]
        return {"run": scope.command(template, env or {}), "folder": self.folder, "env": environment, "secret": secret}

    def absolute(self, node: str) -> str:
        """The source folder's full path on a node."""
        if node == CONTROLLER:
            return str(self.record.home.run(self.journal.writer.id) / CONTROLLER / self.folder)
        return f"{self.journal.machines[node].workdir}/{self.folder}"

    async def controller(self) -> Hold:
        """The controller as one more node, with an agent of its own, so that its checks are run like any others."""
        workdir = self.record.home.run(self.journal.writer.id) / CONTROLLER
        async with self._opening:
            if self._controller is None:
                node = controller_node(self.plan.hosts, Session(CONTROLLER, self.handover.epoch), workdir)
                await node.open()
                self._controller = node
            while self._controller.pulse["tenure"] is None:
                if not await self._controller.ask("lock", path=str(workdir / "lock"), holder=CONTROLLER):
                    await self._controller.ask("claim")
            return Hold(self._controller)

    async def dismiss_controller(self) -> None:
        if self._controller:
            await self._controller.ask("unlock")
            await self._controller.ask("leave", forget=False)
            await self._controller.close()
