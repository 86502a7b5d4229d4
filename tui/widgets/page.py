"""A document of any length, laid out away from the keyboard's thread."""

import asyncio
from collections.abc import Callable

from rich.console import Console, RenderableType
from rich.text import Text
from rich.theme import Theme
from textual import work

from sparkqual.tui.widgets.sheet import Sheet

# Rich's own Markdown styles assume a dark terminal.
_MARKDOWN = Theme({"markdown.code": "cyan", "markdown.code_block": "none", "markdown.block_quote": "italic"})


class Page(Sheet):
    _document: Callable[[], RenderableType] | None = None
    _stale = _busy = False

    def write(self, document: Callable[[], RenderableType]) -> None:
        self._document = document
        self._draw()

    def _draw(self) -> None:
        self._stale = True
        if not self._busy:
            self._busy = True
            self._catch_up()

    @work
    async def _catch_up(self) -> None:
        """A thread cannot be cancelled, so a burst of changes is laid out twice, not once for each."""
        while self._stale and self._document and self._width:
            self._stale = False
            self._put(await asyncio.to_thread(_laid_out, self._document, self._width))
        self._busy = False


def _laid_out(document: Callable[[], RenderableType], width: int) -> list[Text]:
    console = Console(width=width, markup=False, emoji=False, highlight=False, theme=_MARKDOWN)
    rows = console.render_lines(document(), pad=False)
    return [Text.assemble(*((segment.text, segment.style or "") for segment in row)) for row in rows]
