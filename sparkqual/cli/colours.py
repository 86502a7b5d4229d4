"""Verdicts in colour."""

import typer

_COLOURS = {"qualified": "green", "rejected": "red", "inconclusive": "yellow"}


def painted(verdict: str, text: str = "", *, bold: bool | None = None) -> str:
    """The verdict's own name, or some text in its colour."""
    return typer.style(text or verdict, fg=_COLOURS[verdict], bold=bold)
