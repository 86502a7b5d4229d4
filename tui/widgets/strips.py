"""From text to the strips that Textual paints."""

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from sparkqual.tui.wording import fitted


def strip(widget: Widget, text: Text, width: int) -> Strip:
    return Strip(fitted(text, width).render(widget.app.console)).apply_style(widget.rich_style)
