"""The hosts file."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from sparkqual.orchestrator.evidence.timeline import CONTROLLER
from sparkqual.orchestrator.spec.model import Flaw, Spec
from sparkqual.orchestrator.spec.names import UNKNOWN_HOME
from sparkqual.orchestrator.spec.template import Member, Scope
from sparkqual.orchestrator.spec.values import Count, Duration, Fraction, Many, Name, Port, Template, Text, Vars


def _host(text: str) -> str:
    if match := re.fullmatch(r"([^:]+):(\d+)", text):
        raise Flaw(f"`{text}` holds a port", f"Write `{match[1]}`, and give the node `ssh: {{port: {match[2]}}}`.")
    if not re.fullmatch(r"[\w:][\w.:%-]*", text):
        raise Flaw(f"`{text}` is not a host name or an address", "Write it like spark-1.local or 192.0.2.11.")
    return text


def _user(text: str) -> str:
    if not re.fullmatch(r"\w[\w.@\\$-]*", text):
        raise Flaw(f"`{text}` is not a user name")
    return text


def _jump(text: str) -> str:
    if not all(re.fullmatch(r"(\w[\w.-]*@)?[\w\[][\w.:\[\]-]*", hop.strip()) for hop in text.split(",")):
        raise Flaw(f"`{text}` is not a jump host", "Write [user@]host[:port], with commas between several.")
    return text


HostName = Annotated[str, AfterValidator(_host)]


class Ssh(Spec):
    """What is unset comes from `~/.ssh/config`. Paths are absolute once the file is loaded."""

    user: Annotated[str, AfterValidator(_user)] | None = None
    port: Port | None = None
    key: Text | None = None
    known_hosts: Text | None = None
    jump: Annotated[str, AfterValidator(_jump)] | None = None
    config: Text | None = None


class Host(Spec):
    shorthand = "host"

    name: Name
    host: HostName
    address: HostName | None = None
    ssh: Ssh = Ssh()
    """Once the file is loaded, this holds the cluster's settings too."""
    vars: Vars = {}
    power_cycle: Text | None = None

    @classmethod
    def expand(cls, data: dict[str, Any]) -> dict[str, Any]:
        """`user@host` is split, and a node without a name takes its host's."""
        host, ssh = data.get("host"), data.get("ssh") or {}
        if not isinstance(host, str) or not isinstance(ssh, dict):
            return data
        user, _, host = host.rpartition("@")
        name = re.sub(r"[^\w.-]+", "-", host).strip("-.")[:64]
        return {"name": name} | data | {"host": host, "ssh": ({"user": user} if user else {}) | ssh}

    def member(self, home: str = UNKNOWN_HOME) -> Member:
        return Member(self.name, self.address or self.host, home, self.vars)


class Recovery(Spec):
    attempts: Count = 3
    timeout: Duration = 15 * 60
    memory_floor: Fraction = 0.01
    lease: Duration = 10 * 60


class Resident(Spec):
    stop: Text
    start: Text


class Hosts(Spec):
    internal = ("builtin",)

    name: str = "cluster"
    ssh: Ssh = Ssh()
    nodes: Annotated[Many[Host], Field(min_length=1)]
    workdir: Template = "~/.sparkqual"
    lock: Template = "~/gpu.lock"
    recovery: Recovery = Recovery()
    resident: Resident | None = None
    builtin: bool = False
    """The cluster on loopback, whose ports and keys exist only once it runs."""

    def workdir_of(self, node: Host) -> str:
        """`workdir` may name `node.name`, for nodes that share a home folder."""
        return Scope(node.member(), only=("node",)).text(self.workdir)

    def lock_of(self, node: Host) -> str:
        return Scope(node.member(), only=("node",)).text(self.lock)

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        taken = {CONTROLLER: "the machine that runs sparkqual"}
        for index, node in enumerate(self.nodes):
            if owner := taken.get(node.name.lower()):
                raise Flaw(f"`{node.name}` is the name of {owner}", "Choose another.", ("nodes", index, "name"))
            taken[node.name.lower()] = "an earlier node"
        return self
