"""Commands that should answer at once, however long the history."""

import shutil
import sqlite3
import sys
from contextlib import closing
from functools import partial

from benchmarks.bed import SPARKQUAL, bed, medians, row

EMPTY_APP = "import typer; app = typer.Typer(rich_markup_mode=None); app.command()(lambda: None); app()"
"""With plain help, as ours has: Rich's would make the peer slower for no merit of ours."""
RUNS = 10_000


def multiply(database):
    """Copy the one run in a record, facts and all."""
    with closing(sqlite3.connect(database)) as record, record:
        for number in range(2, RUNS + 1):
            columns = "recipe, state, verdict, started + ?1, ended + ?1, outline, plan, handover"
            record.execute(f"INSERT INTO run SELECT ?1, {columns} FROM run WHERE id = 1", [number])
            record.execute("INSERT INTO fact SELECT ?, number, kind, body FROM fact WHERE run = 1", [number])


def measure():
    with bed(nodes=0) as lab:
        ours, theirs = medians(
            15,
            ours=partial(lab.time, SPARKQUAL, "--help"),
            theirs=partial(lab.time, sys.executable, "-c", EMPTY_APP, "--help"),
        ).values()
        row("`--help`", f"{ours * 1000:.0f} ms", f"an empty Typer app {theirs * 1000:.0f} ms", f"{ours / theirs:.2f}×")
        lab.time(SPARKQUAL, "demo", "repair")
        crowded = shutil.copytree(lab.home, lab.folder / "crowded", ignore=shutil.ignore_patterns("local"))
        multiply(crowded / "sparkqual.db")
        for command in ("runs", "show"):
            many, one = medians(
                7,
                many=partial(lab.time, SPARKQUAL, command, env={"SPARKQUAL_HOME": str(crowded)}),
                one=partial(lab.time, SPARKQUAL, command),
            ).values()
            row(f"`{command}` with {RUNS:,} runs", f"{many:.2f} s", f"with one {one:.2f} s", f"{many / one:.2f}×")
