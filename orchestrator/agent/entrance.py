"""Becomes a person's shell. It runs by itself, and reads its orders from its input, where no `ps` shows a secret."""

import json
import os
import signal
import sys
import termios
import tty

READY = b"<sparkqual-entrance>"
WIDTH = 10
"""Of the number of bytes that comes before the orders."""


def _read(size: int) -> bytes:
    """Unbuffered, since what follows is for the shell."""
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit(255)
    return data


def _enter() -> None:
    modes = termios.tcgetattr(0) if os.isatty(0) else None
    if modes:
        tty.setraw(0)  # Or the terminal would echo the orders, and cut them at 4 KiB.
    os.write(1, READY)
    orders = json.loads(_read(int(_read(WIDTH))))
    if modes:
        termios.tcsetattr(0, termios.TCSANOW, modes)
    # Python ignores the first two, and a built-in node inherits whatever its controller was started to ignore.
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    os.chdir(orders["folder"])
    os.execvpe("bash", orders["words"], {**os.environ, **orders["env"]})


if __name__ == "__main__":
    _enter()
