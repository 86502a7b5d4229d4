"""Replacing one piece of text in one file."""

import difflib
import heapq
import posixpath
import re
from collections.abc import Mapping

from sparkqual.orchestrator.evidence.errors import BadInput, Problem
from sparkqual.orchestrator.source.entry import SYMLINK, Entry, blob_id
from sparkqual.orchestrator.source.store import Store


def apply_edit(store: Store, tree: str, file: str, find: str, replace: str) -> str:
    """`find` must occur exactly once. A line break in it matches LF or CRLF, and the file keeps its own kind."""
    entries = store.entries(tree)
    path = posixpath.normpath(file)
    entry = _editable(entries, path)
    if not find:
        raise BadInput(Problem(f"the edit of {path} has an empty `find`", "Give the text to replace."))
    before = store.read(entry.sha)
    start, end = _anchor(before, find, path)
    after = before[:start] + _ending(before, start).join(_lines(replace)) + before[end:]
    if after == before:
        raise BadInput(Problem(f"the edit of {path} changes nothing", "Make `replace` differ from `find`."))
    return store.write({**entries, path: Entry(entry.mode, blob_id(after))}, [after])


def _editable(entries: Mapping[str, Entry], path: str) -> Entry:
    if not (entry := entries.get(path)):
        namesakes = [each for each in entries if posixpath.basename(each) == posixpath.basename(path)]
        close = difflib.get_close_matches(path, namesakes or entries, n=1, cutoff=0 if namesakes else 0.7)
        fix = f"Did you mean {close[0]}?" if close else "Give its path from the source's root."
        raise BadInput(Problem(f"the source has no file {path}", fix))
    if entry.mode == SYMLINK:
        raise BadInput(Problem(f"{path} is a symbolic link", "Edit the file that it points to."))
    return entry


def _lines(text: str) -> list[bytes]:
    return re.split(rb"\r?\n", text.encode(errors="surrogatepass"))


def _anchor(content: bytes, find: str, path: str) -> tuple[int, int]:
    pattern = rb"(?:\r\n|(?<!\r)\n)".join(map(re.escape, _lines(find)))
    spans = [match.span(1) for match in re.finditer(b"(?=(%s))" % pattern, content)]  # A lookahead finds overlaps too.
    if not spans:
        raise BadInput(Problem(f"{find!r} does not occur in {path}", _nearest(content, find)))
    if len(spans) > 1:
        lines, line, at = [], 1, 0
        for start, _ in spans:
            line, at = line + content.count(b"\n", at, start), start
            lines.append(line)
        cause = f"{find!r} occurs {len(spans)} times in {path}, at lines {', '.join(map(str, lines))}"
        raise BadInput(Problem(cause, "Add neighbouring text to `find` until it occurs once."))
    return spans[0]


def _ending(content: bytes, at: int) -> bytes:
    """That of the line at `at`, or of the one before a last line that has none."""
    end = content.find(b"\n", at)
    end = content.rfind(b"\n") if end < 0 else end
    return b"\r\n" if end > 0 and content[end - 1 : end] == b"\r" else b"\n"


def _nearest(content: bytes, find: str) -> str:
    lines = re.split(r"\r?\n", content.decode(errors="replace"))
    wanted = " ".join(find.split())[:1000]
    height = find.strip().count("\n") + 1
    windows = [" ".join(" ".join(lines[at : at + height]).split())[:1000] for at in range(len(lines))]
    # Shared triples of letters pick a few candidates cheaply, since difflib is quadratic.
    triples = {wanted[at : at + 3] for at in range(max(1, len(wanted) - 2))}
    likely = heapq.nlargest(20, range(len(lines)), key=lambda at: sum(each in windows[at] for each in triples))
    best = max(likely, key=lambda at: difflib.SequenceMatcher(None, wanted, windows[at], autojunk=False).ratio())
    text = "\n".join(lines[best : best + height])[:1000]
    if not text.strip():
        return "Nothing there is like it. Check the file's name."
    spacing = ", and differs only in spacing" if wanted in windows[best] else ""
    return f"The nearest text is at line {best + 1}{spacing}: {text!r}"
