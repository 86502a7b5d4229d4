"""The footer of keys. Textual's own cuts off its last keys on a narrow screen, and those are Help and Quit."""

from rich.text import Text

from sparkqual.tui.widgets.sheet import Sheet
from sparkqual.tui.wording import fitted, line

_LASTING = ("Quit", "Help", "Back", "Resume", "Stop", "Open", "Logs", "Search", "History", "Report", "Verdict", "Again")
"""The keys that are the last to go, from the most needed."""
_AT_THE_RIGHT = ("Help", "Quit")


class Keys(Sheet):
    def __init__(self) -> None:
        super().__init__(focusable=False)

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.show(self._keys))
        self.show(self._keys)

    def _keys(self, width: int) -> list[Text]:
        keys: dict[str, Text] = {}
        for active in self.screen.active_bindings.values():
            if active.binding.show and active.enabled:
                key, name = self.app.get_key_display(active.binding), active.binding.description
                keys.setdefault(name, line((f" {key}", "bold yellow"), f" {name} "))
        spare = sorted(keys, key=lambda name: _LASTING.index(name) if name in _LASTING else len(_LASTING))
        while spare and sum(key.cell_len for key in keys.values()) > width:
            del keys[spare.pop()]
        right = line(*(keys.pop(name) for name in _AT_THE_RIGHT if name in keys))
        return [line(fitted(line(*keys.values()), width - right.cell_len), right)]
