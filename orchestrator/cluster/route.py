"""How to reach a node: the hosts file over `~/.ssh/config`, resolved once for every SSH library that needs it."""

import getpass
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from asyncssh.config import ConfigParseError, SSHClientConfig

from sparkqual.orchestrator.evidence.errors import BadInput
from sparkqual.orchestrator.spec.hosts import Host, Ssh

_HOP = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?(?:\[(?P<literal>.+)\]|(?P<host>[^:]+))(?::(?P<port>\d+))?")
_LONGEST_CHAIN = 8


@dataclass(frozen=True)
class Route:
    alias: str
    """As the user wrote it, which is what `Host` lines match."""
    host: str
    port: int
    user: str
    keys: tuple[str, ...]
    """Empty means the usual files. The SSH agent is asked as well."""
    known_hosts: tuple[str, ...]
    known_as: str
    config: str | None
    proxy_command: str | None = None
    jump: "Route | None" = None

    @property
    def known_name(self) -> str:
        """The name under which a known-hosts file lists this server."""
        return self.known_as if self.port == 22 or self.known_as != self.host else f"[{self.host}]:{self.port}"

    @property
    def trust_command(self) -> str:
        """Shows the key's fingerprint, and adds the key if the user agrees."""
        return shlex.join([*self._ssh(), "-o", "StrictHostKeyChecking=ask", self.alias, "true"])

    def _ssh(self) -> list[str]:
        words = ["ssh", "-l", self.user, "-o", f"UserKnownHostsFile={self.known_hosts[0]}"]
        words += ["-F", self.config] if self.config and self.config != _usual_config() else []
        words += ["-p", str(self.port)] if self.port != 22 else []
        words += ["-i", self.keys[0]] if self.keys else []
        if self.jump:
            words += ["-o", f"ProxyCommand={shlex.join([*self.jump._ssh(), '-W', '%h:%p', self.jump.alias])}"]
        return words


def route_to(node: Host) -> Route:
    return _resolve(node.host, node.ssh, 0)


def _resolve(alias: str, ssh: Ssh, depth: int) -> Route:
    if depth > _LONGEST_CHAIN:
        raise BadInput(f"the jump hosts on the way to {alias} lead in a circle")
    path = ssh.config or (_usual_config() if os.path.exists(_usual_config()) else None)
    try:
        config = SSHClientConfig.load(
            None, [path] if path else [], False, False, False, getpass.getuser(), ssh.user or (), alias, ssh.port or ()
        )
    except (OSError, ConfigParseError, UnicodeDecodeError) as error:
        raise BadInput(f"cannot read the SSH config {path}: {error}") from error

    def files(option: str) -> tuple[str, ...]:
        listed = config.get(option)
        return tuple(os.path.expanduser(name) for name in listed) if isinstance(listed, list) else ()

    host, proxy, jumps = str(config.get("Hostname", alias)), config.get("ProxyCommand"), config.get("ProxyJump")
    # `UserKnownHostsFile /dev/null` asks ssh to trust anyone. We never do.
    own = tuple(name for name in files("UserKnownHostsFile") if name != os.devnull)
    known = (*(own or [os.path.expanduser("~/.ssh/known_hosts")]), *files("GlobalKnownHostsFile"))
    jumps = ssh.jump or jumps
    return Route(
        alias=alias,
        host=host,
        port=ssh.port or int(str(config.get("Port", 22))),
        user=ssh.user or str(config.get("User", getpass.getuser())),
        keys=(ssh.key,) if ssh.key else tuple(filter(os.path.exists, files("IdentityFile"))),
        known_hosts=(ssh.known_hosts,) if ssh.known_hosts else (*known, "/etc/ssh/ssh_known_hosts"),
        known_as=str(config.get("HostKeyAlias", host)),
        config=path,
        proxy_command=str(proxy) if proxy and not ssh.jump else None,
        jump=_jump(str(jumps), ssh, depth) if jumps and jumps != "none" else None,
    )


def _jump(chain: str, ssh: Ssh, depth: int) -> Route:
    """A jump host takes the node's key and known hosts, and its user unless the config gives it another."""
    earlier, _, last = chain.rpartition(",")
    if not (hop := _HOP.fullmatch(last.strip())):
        raise BadInput(f"`{last}` is not a jump host: write [USER@]HOST[:PORT]")
    settings = {"user": hop["user"], "port": int(hop["port"]) if hop["port"] else None, "jump": earlier or None}
    alias, own = hop["literal"] or hop["host"], ssh.model_copy(update=settings)
    route = _resolve(alias, own, depth + 1)
    if not hop["user"] and ssh.jump and ssh.user and route.user == getpass.getuser():
        return _resolve(alias, own.model_copy(update={"user": ssh.user}), depth + 1)
    return route


def _usual_config() -> str:
    return str(Path("~/.ssh/config").expanduser())
