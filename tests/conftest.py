import os
from pathlib import Path

import pytest

from tests.lab import Lab, Rig


@pytest.fixture
def lab(tmp_path, monkeypatch):
    desk = Lab(tmp_path / "work", tmp_path / "home")
    desk.folder.mkdir()
    monkeypatch.setenv("SPARKQUAL_HOME", str(desk.home))
    yield desk
    desk.clean_up()


@pytest.fixture
def rig(lab):
    """Fresh OpenSSH nodes, which `lab` then uses. Once asked for, they start or the test fails."""
    if not os.environ.get("SPARKQUAL_TEST_RIG"):
        pytest.skip("set SPARKQUAL_TEST_RIG=1, as root, to test on real OpenSSH nodes")
    lab.rig = nodes = Rig(f"t{os.getpid()}")
    try:
        nodes("up")
        yield nodes
    finally:
        nodes("down")


@pytest.fixture(params=["built-in", pytest.param("openssh", marks=pytest.mark.rig)])
def anywhere(request, lab):
    """`lab`, once on the built-in cluster and once on the rig."""
    if request.param == "openssh":
        request.getfixturevalue("rig")
    return lab


@pytest.fixture(scope="session")
def engine_folder():
    """Holds llama/bin/llama-server, smol.gguf and tools.jinja, as `.ci/engine` lays them out."""
    if not (folder := os.environ.get("SPARKQUAL_TEST_ENGINE")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("SPARKQUAL_TEST_ENGINE is not set: see .ci/engine")
    return Path(folder)
