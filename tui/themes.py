"""Light, dark and colourless. Text names its colours as a terminal does, and each theme says what they are."""

from collections.abc import Mapping

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme


def _palette(theme: Theme, *colours: str) -> TerminalTheme:
    """Red, green, yellow, blue, magenta and cyan."""
    paper, ink, *rest = (Color.parse(each or "").rgb for each in (theme.background, theme.foreground, *colours))
    return TerminalTheme(paper, ink, [paper, *rest, ink])


def _theme(name: str, *, dark: bool, paper: str, ink: str, panel: str, accent: str, rule: str) -> Theme:
    variables = {"border": accent, "border-blurred": rule, "scrollbar": rule, "scrollbar-background": paper}
    return Theme(
        name, accent, dark=dark, background=paper, surface=paper, foreground=ink, panel=panel, variables=variables
    )


DARK = _theme("dark", dark=True, paper="#14171c", ink="#d9dee6", panel="#252a33", accent="#6cb0f5", rule="#454d5a")
LIGHT = _theme("light", dark=False, paper="#fcfcfa", ink="#1f2329", panel="#e8eaed", accent="#0b62c4", rule="#b4bac3")
DARK_PALETTE = _palette(DARK, "#ff7570", "#6fcf7f", "#e8bc52", "#6cb0f5", "#cf9df5", "#56cfd8")
LIGHT_PALETTE = _palette(LIGHT, "#c4202b", "#17742f", "#8c5e00", "#0b62c4", "#8040c8", "#0a7078")
COLOURLESS = "ansi-dark"
"""Textual's theme of the terminal's own colours, from which `NO_COLOR` then takes every one."""


def preferred(environment: Mapping[str, str]) -> str:
    if "NO_COLOR" in environment:
        return COLOURLESS
    if (chosen := environment.get("SPARKQUAL_THEME")) in (DARK.name, LIGHT.name):
        return chosen
    return LIGHT.name if environment.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15") else DARK.name
