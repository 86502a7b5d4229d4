"""Choosing among a tree's paths."""

from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase


def matches(path: str, glob: str) -> bool:
    """`*`, `?` and `[]` stay within a folder, `**` crosses folders, and a folder brings all that is in it."""
    parts = [part for part in glob.split("/") if part not in ("", ".")]
    return _matches(path.split("/"), parts)


def select(paths: Iterable[str], globs: Sequence[str]) -> list[str]:
    """The paths that match a glob and no `!glob`, sorted. With only exclusions, or nothing, all others match."""
    wanted = [glob for glob in globs if not glob.startswith("!")] or ["**"]
    unwanted = [glob[1:] for glob in globs if glob.startswith("!")]
    return sorted(
        path
        for path in paths
        if any(matches(path, glob) for glob in wanted) and not any(matches(path, glob) for glob in unwanted)
    )


def idle(paths: Collection[str], globs: Sequence[str]) -> list[str]:
    """The globs, exclusions aside, that match no path."""
    return [glob for glob in globs if not glob.startswith("!") and not any(matches(path, glob) for path in paths)]


def _matches(names: list[str], parts: list[str]) -> bool:
    if not parts:
        return True
    if parts[0] == "**":
        return any(_matches(names[skip:], parts[1:]) for skip in range(len(names)))
    return bool(names) and (names[0] == parts[0] or fnmatchcase(names[0], parts[0])) and _matches(names[1:], parts[1:])
