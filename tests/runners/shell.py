"""A stage whose ranks are shells on this machine."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from sparkqual.orchestrator.checks.stage import Ran


@dataclass
class Shell:
    folder: Path
    ranks: int = 1

    async def run(self, command, *, collect=None, timeout=None):
        return [self._rank(rank, command, collect) for rank in range(self.ranks)]

    def _rank(self, rank, command, collect):
        folder, log = self.folder / f"rank{rank}", self.folder / f"rank{rank}.log"
        folder.mkdir(exist_ok=True)
        with log.open("wb") as file:
            script = f"RANK={rank}\n{command}\nexit $?"
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, stdout=file, stderr=file)
        collected = tuple(sorted(folder.glob(collect))) if collect else ()
        return Ran(f"node-{rank}", done.returncode, log, folder=str(folder), collected=collected)
