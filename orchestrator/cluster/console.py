"""A session with a terminal, on a node of the built-in cluster."""

import asyncio
import contextlib
import os
import signal
import sys
import termios
from collections.abc import Callable, Mapping
from pathlib import Path

import asyncssh

# A process of its own takes the terminal, since code between fork and exec is unsafe beside threads.
_LOGIN = "import os, sys; os.login_tty(0); os.execvp('sh', ['sh', '-c', 'exec ' + sys.argv[1]])"
_LAST_OUTPUT = 1.0
"""Seconds to wait for the terminal to close, which a background job may keep open."""


async def run_at_terminal(session: asyncssh.SSHServerProcess[bytes], home: Path, env: Mapping[str, str]) -> None:
    loop, (master, slave) = asyncio.get_running_loop(), os.openpty()

    def resize(width: int, height: int) -> None:
        termios.tcsetwinsize(master, (height, width))

    resize(*session.term_size[:2])
    env = {**env, "TERM": session.term_type or "dumb"}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-I", "-S", "-c", _LOGIN, str(session.command), stdin=slave, cwd=home, env=env
    )
    os.close(slave)
    pass_signals(session, process.pid)
    screen = asyncio.StreamReader()
    reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(screen), os.fdopen(master, "rb", 0))
    keys, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(os.dup(master), "wb", 0))

    async def show() -> None:
        with contextlib.suppress(asyncssh.Error, OSError):
            while data := await screen.read(1 << 16):
                session.stdout.write(data)
                await session.stdout.drain()

    async def take_keys() -> None:
        while data := await next_input(session, resize):
            keys.write(data)
        _signal(process.pid, "HUP")

    showing, typing = asyncio.create_task(show()), asyncio.create_task(take_keys())
    code = await process.wait()
    await asyncio.wait([showing], timeout=_LAST_OUTPUT)
    for task in (showing, typing):
        task.cancel()
    for transport in (reading, keys):
        transport.close()
    with contextlib.suppress(asyncssh.Error, OSError):
        session.exit(128 - code if code < 0 else code)


async def next_input(
    session: asyncssh.SSHServerProcess[bytes], resize: Callable[[int, int], None] | None = None
) -> bytes:
    """Empty at the end. Changes of size arrive among the input, and are dealt with here."""
    while True:
        try:
            return await session.stdin.read(1 << 20)
        except asyncssh.TerminalSizeChanged as changed:
            if resize:
                resize(changed.width, changed.height)
        except (asyncssh.Error, OSError):
            return b""


def pass_signals(session: asyncssh.SSHServerProcess[bytes], group: int) -> None:
    """asyncssh would queue them among the input, which may have ended long before."""
    session.signal_received = lambda signal: _signal(group, signal)  # type: ignore[method-assign]


def _signal(group: int, name: str) -> None:
    with contextlib.suppress(KeyError, ProcessLookupError, PermissionError):
        os.killpg(group, signal.Signals[f"SIG{name}"])
