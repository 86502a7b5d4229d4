"""What `~/.ssh/config` says of one host. asyncssh parses it, and is corrected here where it differs from OpenSSH."""

import getpass
import glob
import os
import socket
from pathlib import Path
from typing import cast

from asyncssh.config import ConfigParseError, SSHClientConfig

from sparkqual.orchestrator.evidence.errors import BadInput

_USUAL = ("~/.ssh/config", "/etc/ssh/ssh_config")


class SshConfig(SSHClientConfig):
    # asyncssh fills in %h and %p at the end of every included file, before later lines have set them.
    _percent_expand: set[str] = set()

    def text(self, option: str) -> str | None:
        return None if (value := self.get(option)) is None else str(value)

    def files(self, option: str) -> list[str]:
        return [os.path.expanduser(self._filled(name)) for name in cast(list[str], self.get(option, []))]

    def proxy(self) -> tuple[str | None, str | None]:
        """ProxyCommand and ProxyJump, of which only the first to be set counts."""
        first = next((name for name in self.get_options(False) if name in ("ProxyCommand", "ProxyJump")), "")
        if (value := self.text(first)) is None:
            return None, None
        # A command's ${VARIABLES} are its shell's to expand.
        filled = "$".join(map(self._filled, value.lstrip("= ").split("$")))
        return (filled, None) if first == "ProxyCommand" else (None, filled)

    def agent(self) -> str | None:
        named = cast(str | None, self.get("IdentityAgent", "SSH_AUTH_SOCK"))
        if named and (name := named.removeprefix("$")).isidentifier() and named in ("SSH_AUTH_SOCK", f"${name}"):
            return os.environ.get(name) or None
        return named and os.path.expanduser(self._filled(named))

    def family(self) -> int:
        return cast(int, self.get("AddressFamily", socket.AF_UNSPEC))

    def _filled(self, value: str) -> str:
        try:
            return self._expand_val(value)
        except ValueError as error:
            raise BadInput(f"cannot use `{value}` in the SSH config: {error}") from error

    def _include_in_order(self: SSHClientConfig, option: str, args: list[str]) -> None:
        """The first value wins, so the order of files matters, and asyncssh takes them as the disk lists them."""
        paths = (sorted(glob.glob(str(Path("~/.ssh").expanduser() / os.path.expanduser(each)))) for each in args)
        self._include(option, [glob.escape(path) for found in paths for path in found if os.access(path, os.R_OK)])
        args.clear()

    _handlers = {**SSHClientConfig._handlers, "include": ("Include", _include_in_order)}


def read_config(path: str | None, alias: str, user: str | None, port: int | None) -> SshConfig:
    """`path` stands in for the user's file and the system's. `user` and `port` win over it, as flags to ssh do."""
    paths = [path] if path else [each for each in map(os.path.expanduser, _USUAL) if os.access(each, os.R_OK)]
    try:
        config = SshConfig.load(None, paths, False, False, False, getpass.getuser(), user or (), alias, port or ())
    except (OSError, ConfigParseError, UnicodeDecodeError) as error:
        raise BadInput(f"cannot read the SSH config {paths[0]}: {error}") from error
    return cast(SshConfig, config)
