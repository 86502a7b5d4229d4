"""An installed copy needs nothing from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.skipif(not os.environ.get("CI"), reason="building needs the package index")
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_the_demo_runs_from_outside_the_checkout(lab, tmp_path, form):
    clone, target = tmp_path / "clone", tmp_path / "installed"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    package = f"git+file://{clone}"
    if form == "wheel":  # By way of the source package, as an index would have it.
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, clone], check=True, capture_output=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, package], check=True)
    shutil.rmtree(clone)
    # Without `site`, the editable install of the checkout is out of sight.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(target), sysconfig.get_path("purelib")])}
    demo = [sys.executable, "-S", "-m", "sparkqual", "demo", "--json"]
    done = subprocess.run(demo, cwd=lab.folder, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (0, "qualified"), done.stderr
