"""What befell the run, newest first: incidents, each tripwire's first hit, and notes."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from sparkqual.reports.figures import counted
from sparkqual.tui.snapshot import Snapshot
from sparkqual.tui.wording import BAD, DOUBT, FAINT, clock, line, prose


def title(snapshot: Snapshot) -> Text:
    count = len(snapshot.incidents)
    return line(f"Timeline · {counted(count, 'incident') if count else 'no incidents'}")


def lines(snapshot: Snapshot) -> list[Text]:
    return [line((f"{clock(at)} ", FAINT), (f"{kind} ", style), words) for at, kind, style, words in _events(snapshot)]


def document(snapshot: Snapshot) -> RenderableType:
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for at, kind, style, words in _events(snapshot):
        table.add_row(line((clock(at), FAINT)), line((kind, style)), prose(words))
    return table


def _events(snapshot: Snapshot) -> list[tuple[float, str, str, str]]:
    return sorted(_unsorted(snapshot), key=lambda event: event[0])[::-1]


def _unsorted(snapshot: Snapshot) -> Iterator[tuple[float, str, str, str]]:
    run = snapshot.run
    yield (
        run.started,
        "· started",
        FAINT,
        f"{counted(len(run.outline.arms), 'arm')} on {counted(len(run.outline.nodes), 'node')}",
    )
    for incident in snapshot.incidents:
        during = " ".join(filter(None, (incident.arm, incident.check, incident.case)))
        node = incident.node if incident.node and incident.node not in incident.detail else None
        words = ": ".join(filter(None, (node, incident.detail)))
        words += (f", during {during}" if during else "") + (f"; {incident.action}" if incident.action else "")
        yield incident.at, f"▲ {incident.kind.replace('_', ' ')}", DOUBT, words
    for note in snapshot.notes:
        words = f"{note.arm}: {note.text}" if note.arm else note.text
        yield (note.at, "? doubt", DOUBT, words) if note.doubts else (note.at, "· note", FAINT, words)
    for arm in snapshot.judgement.arms:
        for total in arm.tripwires:
            words = f"{total.name}, {counted(total.count, 'hit')} in {arm.name} on {total.node}: {total.line}"
            yield total.first, "▲ tripwire", BAD if total.fatal else DOUBT, words
