"""`--detach`: the same command again, in a process that no terminal can end."""

import os
import subprocess
import sys
from pathlib import Path

import typer

DETACHED = "SPARKQUAL_DETACHED"


def is_detached() -> bool:
    """Asked once: the commands that this process starts must not think so of themselves."""
    return bool(os.environ.pop(DETACHED, ""))


def start() -> int:
    """Returns the run's number once it has begun. Bad input is reported as if there were no other process."""
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "sparkqual", *sys.argv[1:]],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        env=os.environ | {DETACHED: "1"},
        start_new_session=True,
    )
    assert child.stdout
    if not (number := child.stdout.read().strip()).isdigit():
        raise typer.Exit(child.wait() or 70)
    return int(number)


def announce(run: int, log: Path) -> None:
    """Tell the parent, and let go of its terminal."""
    with log.open("ab") as file:
        os.dup2(file.fileno(), 2)
        os.write(1, b"%d\n" % run)
        os.dup2(file.fileno(), 1)
