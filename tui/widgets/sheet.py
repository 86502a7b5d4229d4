"""Lines of text that are laid out for the room at hand."""

from collections.abc import Callable, Sequence

from rich.text import Text
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from sparkqual.tui.widgets.strips import strip

Drawing = Callable[[int], Sequence[Text]]
"""Takes a width."""


class Sheet(ScrollView):
    BINDINGS = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
        Binding("space", "page_down", show=False),
    ]
    DEFAULT_CSS = "Sheet { overflow-x: hidden; }"

    def __init__(self, *, id: str | None = None, focusable: bool = True) -> None:
        super().__init__(id=id)
        self._title = Text()
        self._drawn_for = 0
        self.can_focus = focusable
        self.lines: Sequence[Text] = ()
        self._drawing: Drawing = lambda width: ()

    def entitle(self, title: Text) -> None:
        if title != self._title:
            self.border_title = self._title = title

    def show(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self._draw()

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual sends no Resize when a scrollbar appears, nor when a size was asked for just before a layout.
        if self._width != self._drawn_for:
            self._drawn_for = self._width
            self.call_later(self._draw)
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        row = y + self.scroll_offset.y
        return strip(self, self.lines[row] if row < len(self.lines) else Text(), self._width)

    @property
    def _width(self) -> int:
        return self.scrollable_content_region.width

    def _draw(self) -> None:
        self._put(self._drawing(self._width or self.app.size.width))

    def _put(self, lines: Sequence[Text]) -> None:
        before, self.lines = self.lines, lines
        if len(lines) != len(before):
            self.virtual_size = Size(1, len(lines))
            self.refresh(layout=True)
            return
        for row in range(self.scroll_offset.y, min(self.scroll_offset.y + self.size.height, len(lines))):
            if lines[row] != before[row]:
                self.refresh_line(row)
