"""GitHub's Markdown in a terminal. Rich drops HTML, which a report uses for its folds and for breaks in cells."""

import html
import re

from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement
from rich.table import Table

from sparkqual.tui.wording import printable

_TAG = re.compile(r"<[^>]*>")


class _WholeTable(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class Preview(Markdown):
    elements = Markdown.elements | {"table_open": _WholeTable}

    def __init__(self, markdown: str) -> None:
        super().__init__(printable(markdown), code_theme="ansi_dark", hyperlinks=False)
        self.parsed = [each for token in self.parsed for each in _unfolded(token)]


def _unfolded(token: Token) -> list[Token]:
    if token.type == "html_block":
        summary = printable(html.unescape(_TAG.sub("", token.content)).strip())
        return _block("heading", "h3", summary) if summary else []
    if token.type == "fence" and token.info == "mermaid":
        return _block("paragraph", "p", "(GitHub draws a chart here.)")
    for child in token.children or ():
        if child.type == "html_inline" and child.content == "<br>":
            child.type = "hardbreak"
    return [token]


def _block(kind: str, tag: str, text: str) -> list[Token]:
    return [Token(f"{kind}_open", tag, 1), Token("text", "", 0, content=text), Token(f"{kind}_close", tag, -1)]
