"""The bed that the benchmarks lie on: a rig, a scratch folder, and ways to time commands there."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sparkqual.orchestrator.record.home import Home
from sparkqual.orchestrator.record.record import Record
from tests.lab import Lab, Rig

SPARKQUAL = Path(sys.executable).with_name("sparkqual")


class Bed(Lab):
    def time(self, *command, env=None):
        """Seconds of wall time, on the rig's network if there is one."""
        enter = ["nsenter", f"--net=/run/netns/{self.rig.folder.name}-hub"] if self.rig else []
        env = os.environ | {"SPARKQUAL_HOME": str(self.home)} | (env or {})
        # pip compiled the peers as it installed them. Without this, a checkout would be compiled at every start.
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        began = time.perf_counter()
        done = subprocess.run(
            [*enter, *map(str, command)], cwd=self.folder, env=env, stdin=subprocess.DEVNULL, capture_output=True
        )
        assert done.returncode == 0, (done.stdout + done.stderr).decode()[-2000:]
        return time.perf_counter() - began

    def time_run(self, recipe):
        return self.time(SPARKQUAL, "run", recipe, "--hosts", self.rig.hosts, "--json")

    def latest(self):
        with contextlib.closing(Record(Home(self.home))) as record:
            return record.run()


@contextlib.contextmanager
def bed(nodes=4):
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(f"b{os.getpid()}") if nodes else None
        try:
            if rig:
                rig("up", nodes)
            yield Bed(Path(folder), Path(folder) / "home", rig)
        finally:
            if rig:
                rig("down")


def medians(rounds, **work):
    """The median of each, taken in turns so that a change in the machine's load falls on all alike."""
    for do in work.values():
        do()
    taken = [{name: do() for name, do in work.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in taken) for name in work}


def exit_check(run="true", **more):
    return {"kind": "test", "runner": "exit", "run": run, "nodes": "all"} | more


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)
