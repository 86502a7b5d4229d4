"""The screens that are one thing to read: a verdict, a diff, a comparison, the help."""

from collections.abc import Callable

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.screen import Screen

from sparkqual.tui.logs.log import Log
from sparkqual.tui.logs.stream import Stream
from sparkqual.tui.panels import verdict
from sparkqual.tui.screens.watching import BACK, WatchingRun
from sparkqual.tui.snapshot import Snapshot
from sparkqual.tui.widgets.keys import Keys
from sparkqual.tui.widgets.log_view import LogView
from sparkqual.tui.widgets.page import Page
from sparkqual.tui.wording import line

_DIFF = {"diff ": "bold", "+++ ": "bold", "--- ": "bold", "@@": "cyan", "+": "green", "-": "red"}


class PageScreen(Screen[None]):
    BINDINGS = [BACK]

    def __init__(self, title: str, document: Callable[[], RenderableType], *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._page = Page()
        self._page.entitle(line(title))
        self._document = document

    def compose(self) -> ComposeResult:
        yield self._page
        yield Keys()

    def on_mount(self) -> None:
        self._page.write(self._document)


class VerdictScreen(WatchingRun):
    BINDINGS = [BACK]

    def compose(self) -> ComposeResult:
        yield Page()
        yield Keys()

    def on_mount(self) -> None:
        page = self.query_one(Page)
        page.entitle(line(f"Run {self.feed.number} · verdict"))
        page.write(lambda: verdict.document(self.snapshot))

    def changed(self, before: Snapshot) -> None:
        if self.snapshot.run is not before.run:
            self.on_mount()


class DiffScreen(Screen[None]):
    BINDINGS = [BACK]

    def __init__(self, title: str, diff: bytes) -> None:
        super().__init__()
        self._stream = Stream(title, [Log(diff)])

    def compose(self) -> ComposeResult:
        yield LogView(_paint, grows=False)
        yield Keys()

    def on_mount(self) -> None:
        self.query_one(LogView).open(self._stream)


def _paint(text: str) -> str:
    return next((style for prefix, style in _DIFF.items() if text.startswith(prefix)), "")
