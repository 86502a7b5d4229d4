"""Drilling down into one arm: a cell, its logs, its build and its diff."""

import asyncio

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container

from sparkqual.orchestrator.evidence.errors import SparkqualError
from sparkqual.orchestrator.verdict.judgement import TripwireTotal
from sparkqual.orchestrator.verdict.tripwires import unexpected
from sparkqual.tui.feed import Feed
from sparkqual.tui.panels import cell as detail
from sparkqual.tui.panels import matrix
from sparkqual.tui.screens.documents import DiffScreen
from sparkqual.tui.screens.watching import BACK, WatchingRun
from sparkqual.tui.snapshot import Cell, Snapshot
from sparkqual.tui.widgets.keys import Keys
from sparkqual.tui.widgets.log_pane import LogPane
from sparkqual.tui.widgets.page import Page
from sparkqual.tui.wording import line, printable


class ArmKeys(WatchingRun):
    """The keys of every screen that has one cell in hand."""

    BINDINGS = [
        Binding("l", "logs", "Logs"),
        Binding("t", "tripwire", "Tripwire"),
        Binding("b", "build", "Build"),
        Binding("d", "diff", "Diff"),
    ]

    @property
    def cell(self) -> Cell:
        raise NotImplementedError

    @staticmethod
    def tripped(snapshot: Snapshot) -> bool:
        return any(arm.tripwires for arm in snapshot.judgement.arms)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "tripwire" or self.tripped(self.snapshot)

    def action_logs(self) -> None:
        self.app.push_screen(LogScreen(self.feed, self.cell))

    def action_build(self) -> None:
        self.app.push_screen(CellScreen(self.feed, Cell(self.cell.arm, None)))

    def action_tripwire(self) -> None:
        self.show_hit(*self.first_hit())

    def show_hit(self, arm: str, hit: TripwireTotal) -> None:
        self.app.push_screen(LogScreen(self.feed, Cell(arm, None), hit))

    async def action_diff(self) -> None:
        arm = self.snapshot.run.outline.arm(self.cell.arm)
        other = arm.parent or "the base source"
        if arm.diff is None:
            self.notify(printable(f"{arm.name} has the same files as {other}."), markup=False)
            return
        try:
            diff = await asyncio.to_thread(self.feed.attachment, arm.diff)
        except SparkqualError as error:
            self.notify(printable(str(error)), severity="error", markup=False)
        else:
            self.app.push_screen(DiffScreen(f"{arm.name} · diff against {other}", diff))

    def first_hit(self) -> tuple[str, TripwireTotal]:
        """The first that rejects the run; or else this arm's first, or else any arm's."""
        ranked = (
            (total not in unexpected(arm), arm.name != self.cell.arm, total.first, arm.name, total)
            for arm in self.snapshot.judgement.arms
            for total in arm.tripwires
        )
        return min(ranked, key=lambda each: each[:3])[3:]


class LogScreen(ArmKeys):
    AUTO_FOCUS = "LogPane"
    BINDINGS = [BACK]

    def __init__(self, feed: Feed, cell: Cell, hit: TripwireTotal | None = None) -> None:
        super().__init__(feed)
        self._cell = cell
        self.pane = LogPane(feed.record, self.snapshot, cell, hit)

    @property
    def cell(self) -> Cell:
        return self._cell

    def compose(self) -> ComposeResult:
        yield self.pane
        yield Keys()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "logs" and super().check_action(action, parameters)

    def first_hit(self) -> tuple[str, TripwireTotal]:
        """This arm's own, if it has one."""
        hits = self.snapshot.judgement.arm(self.cell.arm).tripwires
        return (self.cell.arm, min(hits, key=lambda hit: (not hit.fatal, hit.first))) if hits else super().first_hit()

    def show_hit(self, arm: str, hit: TripwireTotal) -> None:
        if arm == self.cell.arm and self.pane.has_focus:
            self.pane.show_hit(hit)
        else:
            super().show_hit(arm, hit)

    def changed(self, before: Snapshot) -> None:
        if self.snapshot.run is not before.run:
            self.pane.catch_up(self.snapshot, self.cell)
            self.refresh_bindings()


class CellScreen(LogScreen):
    AUTO_FOCUS = "Page"
    BINDINGS = [Binding("tab", "app.focus_next", "Other pane")]

    def compose(self) -> ComposeResult:
        with Container(id="split"):
            yield Page()
            yield self.pane
        yield Keys()

    def on_mount(self) -> None:
        name = matrix.name(self.snapshot.run.outline, self.cell.check)
        self.query_one(Page).entitle(line(f"Run {self.feed.number} · {self.cell.arm} · {name}"))
        self._write()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "build":
            return self.cell.check is not None
        return action == "logs" or super().check_action(action, parameters)

    def changed(self, before: Snapshot) -> None:
        super().changed(before)
        if self.snapshot.run is not before.run:
            self._write()

    def _write(self) -> None:
        snapshot = self.snapshot
        self.query_one(Page).write(lambda: detail.document(snapshot, self.cell))
