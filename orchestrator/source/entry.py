"""The files of a tree, as a flat mapping from path to entry."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sparkqual.orchestrator.evidence.errors import BadInput, Problem
from sparkqual.orchestrator.source.git import Git

FILE = "100644"
EXECUTABLE = "100755"
SYMLINK = "120000"
SUBMODULE = "160000"
"""Only in the repositories that we read. Our own trees hold a submodule's files."""

_UNSAFE = re.compile(r"(?:\A|/)(?:\.{0,2}|\.git)(?:/|\Z)", re.IGNORECASE)


class Entry(NamedTuple):
    mode: str
    sha: str


def blob_id(content: bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest()


def listing(git: Git, treeish: str) -> dict[str, Entry]:
    """What a tree or commit holds below git's folder. Git itself gives old, odd modes their usual form."""
    entries = {}
    for record in git.records("ls-tree", "-r", "-z", treeish):
        mode, _, rest = record.split(" ", 2)
        sha, path = rest.split("\t", 1)
        entries[path] = Entry(mode, sha)
    entries.pop("./", None)
    return entries


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def placed(entries: Mapping[str, Entry], changes: Mapping[str, Entry | None]) -> dict[str, Entry]:
    """`entries` with each change made. `None` deletes, and a file displaces whatever stands in its way."""
    added = {path: entry for path, entry in changes.items() if entry}
    gone = {*changes, *(parent for path in added for parent in parents(path))}
    below = tuple(f"{path}/" for path in added if path not in entries)
    return {path: entry for path, entry in entries.items() if path not in gone and not path.startswith(below)} | added


def check_paths(entries: Mapping[str, Entry]) -> None:
    """Refuses a tree that a node could not write out inside its own folder."""
    for path in entries:
        if _UNSAFE.search(path):
            raise BadInput(Problem(f"the source holds the path {path!r}", "No path may have a `..` or `.git` part."))
    folders = {path.rpartition("/")[0] for path in entries}
    if both := entries.keys() & {*folders, *(parent for folder in folders for parent in parents(folder))}:
        raise BadInput(Problem(f"the source holds {min(both)!r} as both a file and a folder", "Remove one of them."))
