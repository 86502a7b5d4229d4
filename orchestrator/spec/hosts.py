"""The hosts file."""

from pydantic import JsonValue

from sparkqual.orchestrator.spec.model import Spec
from sparkqual.orchestrator.spec.values import Duration, Fraction, Name, Template


class Ssh(Spec):
    """What is unset comes from `~/.ssh/config`. Paths are absolute once the file is loaded."""

    user: str | None = None
    port: int | None = None
    key: str | None = None
    known_hosts: str | None = None
    jump: str | None = None
    config: str | None = None


class Host(Spec):
    name: Name
    host: str
    address: str | None = None
    ssh: Ssh = Ssh()
    """Once the file is loaded, this holds the cluster's settings too."""
    vars: dict[str, JsonValue] = {}
    power_cycle: str | None = None


class Recovery(Spec):
    attempts: int = 3
    timeout: Duration = 15 * 60
    memory_floor: Fraction = 0.01
    lease: Duration = 10 * 60


class Resident(Spec):
    stop: str
    start: str


class Hosts(Spec):
    name: str = "cluster"
    ssh: Ssh = Ssh()
    nodes: tuple[Host, ...]
    workdir: Template = "~/.sparkqual"
    lock: Template = "~/gpu.lock"
    recovery: Recovery = Recovery()
    resident: Resident | None = None

    def workdir_of(self, node: Host) -> str:
        """`workdir` may name `node.name`, for nodes that share a home folder."""
        return self.workdir

    def lock_of(self, node: Host) -> str:
        return self.lock
