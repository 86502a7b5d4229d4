import pytest

from sparkqual.orchestrator.record.home import Home
from sparkqual.orchestrator.record.record import Record


@pytest.fixture
def record(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARKQUAL_HOME", str(tmp_path / "home"))
    record = Record(Home.default())
    yield record
    record.close()
