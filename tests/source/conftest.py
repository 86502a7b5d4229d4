import pytest

from sparkqual.orchestrator.source.store import Store
from tests.source.repos import Repo


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "cache")


@pytest.fixture(scope="module")
def shared_store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "engine", {"src/a.c": "one\n", "README": "hello\n", ".gitignore": "build/\n*.log\n"})


@pytest.fixture
def user_config(tmp_path, monkeypatch):
    """Sets the user's own ~/.gitconfig."""
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("GIT_CONFIG_GLOBAL", "XDG_CONFIG_HOME", "GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.delenv(name, raising=False)
    return (home / ".gitconfig").write_text
