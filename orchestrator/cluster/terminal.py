"""Joining this process's terminal, or its pipes, to bash on a node."""

import asyncio
import concurrent.futures
import contextlib
import json
import os
import shlex
import signal
import termios
import threading
import tty
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources

import asyncssh

from sparkqual.orchestrator import agent
from sparkqual.orchestrator.agent.entrance import READY, WIDTH

_CHUNK = 1 << 16


async def join(
    connection: asyncssh.SSHClientConnection, folder: str, env: Mapping[str, str], words: Sequence[str]
) -> int | None:
    """Returns the exit status as a shell shows it, or None if the connection was lost."""
    entrance = resources.files(agent).joinpath("entrance.py").read_text("utf-8")
    interactive = os.isatty(0) and os.isatty(1)
    orders = json.dumps({"folder": folder, "env": env, "words": words}).encode()
    with contextlib.suppress(asyncssh.Error, ConnectionError, asyncio.IncompleteReadError):
        process: asyncssh.SSHClientProcess[bytes] = await connection.create_process(
            shlex.join(["python3", "-I", "-S", "-c", entrance]),
            encoding=None,
            request_pty="force" if interactive else False,
            term_type=os.environ.get("TERM", "dumb") if interactive else None,
            term_size=tuple(os.get_terminal_size(1)) if interactive else None,
            term_modes={asyncssh.PTY_IUTF8: 1},
        )
        async with process:
            await process.stdout.readuntil(READY)
            process.stdin.write(b"%*d" % (WIDTH, len(orders)) + orders)
            with _raw() if interactive else contextlib.nullcontext(), _signals_to(process, interactive):
                # A thread that is left blocked, since input that we made non-blocking would stay so for our parent.
                threading.Thread(target=_type, args=(process, asyncio.get_running_loop()), daemon=True).start()
                await asyncio.gather(_show(process.stdout, 1, process), _show(process.stderr, 2, process))
                await process.wait_closed()
        return None if (code := process.returncode) is None else 128 - code if code < 0 else code
    return None


@contextlib.contextmanager
def _raw() -> Iterator[None]:
    modes = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):  # The terminal may have been closed.
            termios.tcsetattr(0, termios.TCSADRAIN, modes)


@contextlib.contextmanager
def _signals_to(process: asyncssh.SSHClientProcess[bytes], interactive: bool) -> Iterator[None]:
    """At a terminal Ctrl-C travels as a byte. Anywhere else it is a signal, and sshd must be asked to pass it on."""

    def pass_on(number: signal.Signals) -> None:
        with contextlib.suppress(OSError):
            if number is signal.SIGWINCH:
                process.change_terminal_size(*os.get_terminal_size(1))
            else:
                process.send_signal("HUP" if interactive else number.name.removeprefix("SIG"))

    loop = asyncio.get_running_loop()
    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, *[signal.SIGWINCH] * interactive]
    for number in numbers:
        loop.add_signal_handler(number, pass_on, number)
    try:
        yield
    finally:
        for number in numbers:
            loop.remove_signal_handler(number)


def _type(process: asyncssh.SSHClientProcess[bytes], loop: asyncio.AbstractEventLoop) -> None:
    async def send(data: bytes) -> None:
        process.stdin.write(data) if data else process.stdin.write_eof()
        await process.stdin.drain()

    data = b"-"
    with contextlib.suppress(OSError, RuntimeError, asyncssh.Error, concurrent.futures.CancelledError):
        while data:
            data = b""
            with contextlib.suppress(OSError):  # A closed input is an empty one.
                data = os.read(0, _CHUNK)
            asyncio.run_coroutine_threadsafe(send(data), loop).result()


async def _show(source: asyncssh.SSHReader[bytes], file: int, process: asyncssh.SSHClientProcess[bytes]) -> None:
    while data := await source.read(_CHUNK):
        try:
            while data:
                data = data[await asyncio.to_thread(os.write, file, data) :]
        except OSError:  # Whoever read us has gone, as `head` does.
            with contextlib.suppress(OSError):
                process.send_signal("HUP")
