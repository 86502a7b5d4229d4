"""Nodes that share a home folder: inside a real Slurm allocation, and named in a hosts file."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.lab import RIG, until

PLACES = {
    "name": "places",
    "source": "source",
    "build": {"run": "hostname > built", "artifacts": ["built"]},
    "checks": {"own": {"kind": "test", "runner": "exit", "nodes": "all", "run": "grep -x ${{ node.name }} built"}},
}
CONFIG = """
ClusterName=rig
SlurmctldHost={controller}(10.77.0.254)
SlurmUser=root
SlurmdUser=spark
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
NodeName=spark-[1-4] NodeAddr=10.77.0.[1-4]
PartitionName=all Nodes=ALL Default=YES
"""
MUNGED = "munged --key-file=key --socket=$PWD/munge.socket --pid-file=pid --log-file=log --seed-file=seed"


@pytest.fixture
def shared_home(lab, rig):
    """Every node mounts the home of spark-1 as it boots."""
    lab.write("source/README", "")
    for number in (2, 3, 4):
        shutil.rmtree(lab.node_home(number))
        lab.node_home(number).symlink_to(lab.node_home(1))
        rig("reboot", f"spark-{number}", 0)
    for number in (2, 3, 4):
        console = rig.folder / f"spark-{number}/console.log"
        until(lambda console=console: console.read_text().count("Server listening on 0.0.0.0") == 2)
    return lab.node_home(1)


@pytest.fixture
def slurm(lab, rig, shared_home):
    """slurmctld on the rig's network and slurmd on each node. Returns a function that runs a Slurm command there."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name, contextlib.ExitStack() as daemons:
        folder, key = Path(name), os.urandom(32).hex()
        folder.chmod(0o755)
        config = CONFIG.format(controller=os.uname().nodename.partition(".")[0], folder=folder)
        (shared_home / "slurm.conf").write_text(config)
        (folder / "slurm.conf").write_text(config.replace("SlurmdUser=spark", "SlurmdUser=root"))
        env = os.environ | rig.env | {"SLURM_CONF": f"{folder}/slurm.conf"}
        # Each node has a /tmp of its own, so one path serves them all.
        prepare = f"PATH=$PATH:/usr/sbin; mkdir -p {folder}/spool; cd {folder}; echo {key} > key; chmod 600 key"

        def start(script):
            daemon = daemons.enter_context(subprocess.Popen([RIG, "exec", "sh", "-ec", script], env=env))
            daemons.callback(daemon.terminate)

        start(f"{prepare}; exec {MUNGED} --foreground")
        until((folder / "munge.socket").exists)
        start(f"{prepare}; exec slurmctld -D")
        for number in range(1, 5):
            rig("ssh", f"spark-{number}", f"{prepare}; {MUNGED} && slurmd -f ~/slurm.conf")

        def command(*words, **more):
            options = {"cwd": lab.folder, "env": env | more, "capture_output": True, "text": True}
            return subprocess.run([RIG, "exec", *map(str, words)], stdin=subprocess.DEVNULL, **options)

        until(lambda: command("sinfo", "-h", "-o", "%D %T").stdout.split() == ["4", "idle"])
        yield command


@pytest.mark.rig
def test_an_allocation_is_the_cluster_and_its_nodes_keep_apart_in_one_home(lab, rig, shared_home, slurm):
    lab.write(".ssh/config", (rig.folder / "ssh_config").read_text())
    run = [sys.executable, "-m", "sparkqual", "run", lab.write("recipe.yaml", PLACES), "--hosts", "slurm", "--json"]
    done = slurm("salloc", "-N", "3", "--exclude", "spark-1", *run, HOME=str(lab.folder))
    assert done.returncode == 0, done.stderr
    allocated = ["spark-2", "spark-3", "spark-4"]
    assert json.loads(done.stdout)["arms"][0]["checks"][0]["nodes"] == allocated
    assert sorted(path.name for path in (shared_home / ".sparkqual").iterdir()) == allocated
    assert sorted(path.name for path in shared_home.glob("*.lock")) == [f"gpu.{node}.lock" for node in allocated]


@pytest.mark.rig
def test_a_hosts_file_must_say_that_the_home_is_shared(lab, rig, shared_home):
    recipe, apart = lab.write("recipe.yaml", PLACES), {}
    for key, value in ("workdir", "~/work/${{ node.name }}"), ("lock", "~/${{ node.name }}.lock"):
        refused = lab.cli("run", recipe, "--wait", "1h")
        assert refused.returncode == 4, refused.stderr
        assert f"shares its `{key}` with spark-" in refused.stderr and "${{ node.name }}" in refused.stderr
        assert not list(shared_home.rglob("built"))
        rig("ssh", "spark-1", "flock -n gpu.lock true")
        lab.write("hosts.yaml", rig.settings(**(apart := apart | {key: value})))
    assert lab.run(PLACES)["verdict"] == "qualified"
