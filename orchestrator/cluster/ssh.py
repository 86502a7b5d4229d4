"""Opening an SSH connection that never prompts, and never trusts an unknown host."""

import os
import shlex
import socket

import asyncssh

from sparkqual.orchestrator.cluster.route import Route


class Unreachable(Exception):
    """A node did not let us in. The message says why, and what to do."""


async def connect(route: Route) -> asyncssh.SSHClientConnection:
    via = await connect(route.jump) if route.jump else None
    try:
        connection = await _open(route, via)
    except BaseException:
        if via:
            via.abort()
        raise
    connection.set_tunnel(via)  # Closed along with it.
    return connection


async def _open(route: Route, via: asyncssh.SSHClientConnection | None) -> asyncssh.SSHClientConnection:
    known = [path for path in route.known_hosts if os.path.isfile(path)]
    try:
        return await asyncssh.connect(
            route.alias,
            route.port,
            username=route.user,
            config=[route.config] if route.config else [],
            tunnel=via,
            proxy_command=["sh", "-c", route.proxy_command] if route.proxy_command else None,
            known_hosts=known or ([], [], []),
            client_keys=list(route.keys) or (),
            ignore_encrypted=True,
            preferred_auth="publickey",
            gss_host=None,
            agent_forwarding=False,
            x11_forwarding=False,
            keepalive_interval=0,
            compression_algs=["none"],
            # Done in OpenSSL in one call, where ChaCha20 takes several for each packet.
            encryption_algs="^aes128-gcm@openssh.com,aes256-gcm@openssh.com",
        )
    except asyncssh.HostKeyNotVerifiable as error:
        raise Unreachable(_distrust(route, known)) from error
    except asyncssh.PermissionDenied as error:
        fix = f"Run `ssh-copy-id {route.user}@{route.alias}`. A key with a passphrase must be in an SSH agent."
        raise Unreachable(f"{route.alias} refused the key of user {route.user}\n  {fix}") from error
    except (asyncssh.KeyImportError, FileNotFoundError, PermissionError) as error:
        raise Unreachable(f"cannot read the SSH key or known hosts for {route.alias}: {error}") from error
    except socket.gaierror as error:
        raise Unreachable(f"the name {route.host} does not resolve") from error
    except (OSError, asyncssh.Error) as error:
        if isinstance(error, asyncssh.KeyExchangeFailed) and "host key" in str(error):
            raise Unreachable(_distrust(route, known)) from error
        why = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise Unreachable(f"cannot connect to {route.host} port {route.port}: {why}") from error


def _distrust(route: Route, known: list[str]) -> str:
    listed = known and asyncssh.match_known_hosts(known, route.known_as, "", None if route.port == 22 else route.port)
    if listed and listed[0]:
        forget = shlex.join(["ssh-keygen", "-f", known[0], "-R", route.known_name])
        return f"the host key of {route.alias} has changed\n  If you know why, run: {forget} && {route.trust_command}"
    return f"the host key of {route.alias} is unknown\n  To see its fingerprint and add it, run: {route.trust_command}"
