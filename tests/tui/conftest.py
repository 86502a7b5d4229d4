import pytest

from sparkqual.orchestrator.record.home import Home
from sparkqual.orchestrator.record.record import Record
from sparkqual.tui import app
from sparkqual.tui.screens import watching
from sparkqual.tui.widgets import log_view


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    """A viewer that looks often, in a terminal with no preferences."""
    monkeypatch.setattr(watching, "LOOK_EVERY", 0.1)
    monkeypatch.setattr(log_view, "FOLLOW_EVERY", 0.02)
    monkeypatch.setattr(app, "NEW_RUNS_EVERY", 0.1)
    for name in ("NO_COLOR", "SPARKQUAL_THEME", "COLORFGBG"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def record(lab):
    record = Record(Home(lab.home))
    yield record
    record.close()
