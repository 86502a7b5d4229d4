"""Acting on a run. The viewer drives nothing itself: it starts the command line, which outlives it."""

import asyncio
import os
import subprocess
import sys
import tempfile
from typing import IO

from sparkqual.orchestrator.evidence.errors import SparkqualError
from sparkqual.orchestrator.evidence.run import State
from sparkqual.orchestrator.record.home import Home

LONGEST_MESSAGE = 2000


class CommandFailed(SparkqualError):
    """With what the command had to say."""


def offered(action: object, state: State) -> bool:
    """Whether an action makes sense for a run in this state. An interrupted run may still hold the nodes."""
    match action:
        case "stop":
            return state in (State.RUNNING, State.INTERRUPTED)
        case "resume":
            return state in (State.INTERRUPTED, State.STOPPED)
        case "again":
            return state is not State.RUNNING
    return True


async def sparkqual(home: Home, *arguments: str) -> str:
    """Returns what it printed."""
    # Files, not pipes, and not asyncio's own subprocess: each would end the command when the viewer quits.
    try:
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sparkqual", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env=os.environ | {"SPARKQUAL_HOME": str(home.root), "NO_COLOR": "1"},
                start_new_session=True,
            )
            while process.poll() is None:
                await asyncio.sleep(0.1)
            if process.returncode:
                raise CommandFailed(_ending(errors) or f"sparkqual {arguments[0]} exited with {process.returncode}")
            return _ending(output)
    except OSError as error:
        raise CommandFailed(f"cannot start sparkqual {arguments[0]}: {error.strerror}") from error


def _ending(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - LONGEST_MESSAGE, 0))
    return file.read().decode(errors="replace").strip()
