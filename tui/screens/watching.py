"""What all screens on the record share: they look once a second, off the keyboard's thread, and only when in view."""

import asyncio
from contextlib import suppress

from textual import work
from textual.binding import Binding
from textual.screen import Screen

from sparkqual.orchestrator.evidence.errors import RecordError
from sparkqual.orchestrator.evidence.run import State
from sparkqual.tui.feed import Feed
from sparkqual.tui.snapshot import Snapshot
from sparkqual.tui.wording import printable

LOOK_EVERY = 1.0
WIDE = 140
"""From this many columns, a cell's detail has room beside the rest."""
TALL = 34
"""From this many rows, the soak's charts have room below the nodes."""
BACK = Binding("escape", "app.pop_screen", "Back")
COMMANDS = [
    Binding("x", "act('stop')", "Stop"),
    Binding("r", "act('resume')", "Resume"),
    Binding("a", "act('again')", "Again"),
]
"""The keys that start a sparkqual command on a run."""


class Watching(Screen[None]):
    def __init__(self) -> None:
        super().__init__()
        self._due = asyncio.Event()

    async def look(self) -> None:
        raise NotImplementedError

    def look_now(self) -> None:
        self._due.set()

    def on_mount(self) -> None:
        self._keep_looking()

    def on_screen_resume(self) -> None:
        self.look_now()

    @work
    async def _keep_looking(self) -> None:
        complaint = ""
        while True:
            self._due.clear()
            try:
                if self.is_active:
                    await self.look()
                complaint = ""
            except RecordError as error:
                if complaint != str(error):
                    complaint = str(error)
                    self.notify(printable(complaint), severity="error", timeout=60, markup=False)
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_EVERY):
                    await self._due.wait()


class WatchingRun(Watching):
    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.feed = feed
        self.snapshot = feed.snapshot

    def changed(self, before: Snapshot) -> None:
        """`self.snapshot` holds new facts or samples."""

    async def look(self) -> None:
        if self.snapshot.run.state is State.FINISHED:
            return
        before, self.snapshot = self.snapshot, await asyncio.to_thread(self.feed.poll)
        if self.snapshot is not before and self.is_running:
            self.changed(before)
