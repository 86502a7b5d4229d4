"""The strip of nodes: state, memory in use and GPU use."""

from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from sparkqual.orchestrator.evidence.samples import NodeSample, NodeState
from sparkqual.tui.snapshot import Snapshot
from sparkqual.tui.wording import BAD, BUSY, DOUBT, FAINT, GOOD, fitted, line, size, sparkline

_STATES = {
    NodeState.SILENT: ("✗", BAD),
    NodeState.REBOOTING: ("↻", BAD),
    NodeState.LOCKED: ("■", DOUBT),
    NodeState.BUILDING: ("▶", BUSY),
    NodeState.WORKING: ("▶", BUSY),
    NodeState.SERVING: ("●", GOOD),
    NodeState.IDLE: ("○", FAINT),
}
_TROUBLE = (NodeState.SILENT, NodeState.REBOOTING, NodeState.LOCKED)
NARROWEST = 44
TIGHT = 0.9
"""The share of memory in use from which it is shown as a warning."""


def title(snapshot: Snapshot) -> Text:
    if not snapshot.live:
        return line("Nodes, as last heard")
    counts = Counter(samples[-1].state for samples in snapshot.nodes.values())
    many = len(snapshot.run.outline.nodes) > 4
    return line("Nodes", *(f" · {counts[state]} {state}" for state in _STATES if counts[state] and many))


def lines(snapshot: Snapshot, width: int, height: int) -> list[Text]:
    """In as many columns as it takes and there is room for. If some nodes are still out of view, trouble goes first."""
    names = [node.name for node in snapshot.run.outline.nodes]
    across = max(min(-(-len(names) // max(height, 1)), (width + 2) // NARROWEST), 1)
    if len(names) > across * height:
        troubled = {name for name, samples in snapshot.nodes.items() if samples[-1].state in _TROUBLE}
        names.sort(key=lambda name: name not in troubled)
    room = (width + 2) // across - 2
    label = min(max(map(len, names), default=0), room // 3)
    cells = [fitted(_node(name, snapshot.nodes.get(name, ()), label, room), room) for name in names]
    return [Text("  ").join(cells[first : first + across]) for first in range(0, len(cells), across)]


def _node(name: str, samples: Sequence[NodeSample], label: int, room: int) -> Text:
    text = line(fitted(line(name), label), " ")
    if not samples:
        return line(text, ("· not heard from", FAINT))
    last = samples[-1]
    sign, style = _STATES[last.state]
    if last.state is NodeState.LOCKED:
        return line(text, (f"{sign} locked by {last.holder or 'someone else'}", style))
    used = _used(last)
    memory = "–" if used is None else f"{used:.0%}"
    if room >= 76:
        memory = (memory if used is None else f"{memory}, {size(last.available_bytes or 0)} available").ljust(24)
    memory = f" mem {memory:<4}"
    busy = last.gpu.utilisation if last.gpu and last.state not in _TROUBLE else None
    gpu = f" gpu {'–' if busy is None else f'{busy:.0f}%':<4}" if any(each.gpu for each in samples) else ""
    width = max(room - label - 13 - len(memory) - len(gpu), 0)
    chart = sparkline([_used(each) for each in samples[-width:]], width, 1)
    tight = used is not None and used >= TIGHT
    state = f"{sign} {last.state:<9} ", style
    return line(text, state, (chart, DOUBT if tight else "blue"), (memory, DOUBT if tight else ""), gpu)


def _used(sample: NodeSample) -> float | None:
    if sample.available_bytes is None or not sample.total_bytes or sample.state in _TROUBLE:
        return None
    return 1 - sample.available_bytes / sample.total_bytes
