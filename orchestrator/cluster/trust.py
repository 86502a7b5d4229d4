"""The host keys that the user has accepted for a server, and what to do when it shows another."""

import contextlib
import shlex
from pathlib import Path

from asyncssh import SSHKey, SSHKnownHosts

from sparkqual.orchestrator.cluster.route import Route


def trusted(route: Route) -> tuple[list[SSHKey], list[SSHKey], list[SSHKey]]:
    """Its keys, the authorities that may vouch for it, and revoked keys. As in ssh, an entry with no port may do."""
    files = [_read(path) for path in route.known_hosts]
    named, bare = ([file.match(name, "", None) for file in files] for name in (route.known_name, route.known_as))
    listed = named if any(each[0] or each[1] for each in named) else bare
    return (
        [key for each in listed for key in each[0]],
        [key for each in listed for key in each[1]],
        [key for each in (*named, *bare) for key in each[2]],
    )


def distrust(route: Route) -> str:
    stale = [path for path in route.known_hosts if _read(path).match(route.known_name, "", None)[0]]
    if not stale:
        fix = f"To see its fingerprint and add it, run: {route.trust_command}"
        return f"the host key of {route.alias} is unknown\n  {fix}"
    steps = [*(shlex.join(["ssh-keygen", "-f", path, "-R", route.known_name]) for path in stale), route.trust_command]
    return f"the host key of {route.alias} has changed\n  If you know why, run: {' && '.join(steps)}"


def _read(path: str) -> SSHKnownHosts:
    """As ssh does, pass over a file that is not there and a line that makes no sense."""
    known = SSHKnownHosts()
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        for line in Path(path).read_text("utf-8-sig", "replace").splitlines():
            with contextlib.suppress(ValueError):
                known.load(line)
    return known
