"""How to reach a node: the hosts file over `~/.ssh/config`, resolved once for every SSH library that needs it."""

import getpass
import os
import re
import shlex
import socket
from dataclasses import dataclass

from sparkqual.orchestrator.cluster.sshconfig import SshConfig, read_config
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
    """The file that the user named in place of `~/.ssh/config`."""
    proxy_command: str | None = None
    jump: "Route | None" = None
    certificates: tuple[str, ...] = ()
    agent: str | None = None
    only_keys: bool = False
    """Of the agent's keys, offer only those that are in `keys`."""
    family: int = socket.AF_UNSPEC

    @property
    def known_name(self) -> str:
        """The name under which a known-hosts file lists this server."""
        plain = self.port == 22 or self.known_as != self.host.lower()
        return self.known_as if plain else f"[{self.known_as}]:{self.port}"

    @property
    def trust_command(self) -> str:
        """Shows the key's fingerprint, and adds the key if the user agrees."""
        asking = ["-o", "StrictHostKeyChecking=ask", "-o", "BatchMode=no", "-o", "ControlPath=none"]
        return shlex.join([*self._ssh(), *asking, self.alias, "true"])

    def _ssh(self) -> list[str]:
        files = (f'"{path}"' if " " in path else path for path in self.known_hosts if not path.startswith("/etc/ssh/"))
        words = ["ssh", "-l", self.user, "-p", str(self.port), "-o", f"UserKnownHostsFile={' '.join(files)}"]
        words += ["-F", self.config] if self.config else []
        words += [word for key in self.keys for word in ("-i", key)]
        if self.jump:
            # Spelt out, since the outermost ssh would fill in the %h and %p of every hop.
            hop = shlex.join([*self.jump._ssh(), "-W", f"[{self.host}]:{self.port}", self.jump.alias])
            words += ["-o", f"ProxyCommand={hop.replace('%', '%%')}"]
        return words


def route_to(node: Host) -> Route:
    return _resolve(node.host, node.ssh, 0)


def _resolve(alias: str, ssh: Ssh, depth: int) -> Route:
    if depth > _LONGEST_CHAIN:
        raise BadInput(f"the jump hosts on the way to {alias} lead in a circle")
    config = read_config(ssh.config, alias, ssh.user, ssh.port)
    host = config.text("Hostname") or alias
    proxy, jumps = (None, ssh.jump) if ssh.jump else config.proxy()
    keys, known = tuple(filter(os.path.exists, config.files("IdentityFile"))), _known_hosts(config)
    return Route(
        alias=alias,
        host=host,
        port=int(config.text("Port") or 22),
        user=config.text("User") or getpass.getuser(),
        keys=(ssh.key, *keys) if ssh.key else keys,
        # A jump host is rarely in the cluster's own file.
        known_hosts=(ssh.known_hosts, *(known if depth else ())) if ssh.known_hosts else known,
        known_as=(config.text("HostKeyAlias") or host).lower(),
        config=ssh.config,
        proxy_command=proxy,
        jump=_jump(jumps, ssh, depth) if jumps else None,
        certificates=tuple(filter(os.path.exists, config.files("CertificateFile"))),
        agent=config.agent(),
        only_keys=bool(config.get("IdentitiesOnly")),
        family=config.family(),
    )


def _known_hosts(config: SshConfig) -> tuple[str, ...]:
    # `UserKnownHostsFile /dev/null` asks ssh to trust anyone. We never do.
    own = [name for name in config.files("UserKnownHostsFile") if name != os.devnull]
    shared = config.files("GlobalKnownHostsFile") or ["/etc/ssh/ssh_known_hosts"]
    return *(own or [os.path.expanduser("~/.ssh/known_hosts")]), *shared


def _jump(chain: str, ssh: Ssh, depth: int) -> Route:
    """A jump host takes the node's key and known hosts too, and its user unless the config gives it another."""
    earlier, _, last = chain.rpartition(",")
    if not (hop := _HOP.fullmatch(last.strip())):
        raise BadInput(f"`{last}` is not a jump host: write [USER@]HOST[:PORT]")
    alias, port = hop["literal"] or hop["host"], int(hop["port"]) if hop["port"] else None
    user = hop["user"] or read_config(ssh.config, alias, None, port).text("User") or (ssh.user if ssh.jump else None)
    return _resolve(alias, ssh.model_copy(update={"user": user, "port": port, "jump": earlier or None}), depth + 1)
