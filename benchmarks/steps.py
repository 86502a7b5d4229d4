"""What one more short step costs, beside other ways to run a command on every node."""

import sys
from functools import partial

from benchmarks.bed import bed, exit_check, medians, row

LOOP = """
import asyncio, sys, asyncssh

async def main(config, nodes, steps):
    options = {"config": [config], "encryption_algs": ["aes128-gcm@openssh.com"]}  # The quick cipher that we choose.
    links = await asyncio.gather(*(asyncssh.connect(f"spark-{n + 1}", **options) for n in range(nodes)))
    for _ in range(steps):
        await asyncio.gather(*(link.run("true", check=True) for link in links))

asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
"""


def sparkqual(lab, nodes, steps):
    checks = {f"step{number}": exit_check() for number in range(steps)}
    return lab.time_run(lab.write("recipe.yaml", {"name": "steps", "checks": checks}))


def asyncssh(lab, nodes, steps):
    return lab.time(sys.executable, "-c", LOOP, lab.rig.folder / "ssh_config", nodes, steps)


def pyinfra(peers, lab, nodes, steps):
    settings = {"ssh_config_file": str(lab.rig.folder / "ssh_config"), "ssh_user": "spark"}
    lab.write("inventory.py", f"nodes = {[(f'spark-{n + 1}', settings) for n in range(nodes)]}")
    lab.write("deploy.py", f"from pyinfra.operations import server\nfor _ in range({steps}): server.shell('true')")
    return lab.time(peers / "pyinfra", "-y", "inventory.py", "deploy.py")


def ansible(peers, lab, nodes, steps):
    lab.write(
        "play.yaml", [{"hosts": "all", "gather_facts": False, "tasks": [{"command": "true"} for _ in range(steps)]}]
    )
    master = f"-F {lab.rig.folder}/ssh_config -o ControlMaster=auto -o ControlPersist=5s"
    env = {"ANSIBLE_PIPELINING": "1", "ANSIBLE_SSH_ARGS": master, "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3"}
    env |= {"ANSIBLE_HOME": str(lab.folder / "ansible"), "LC_ALL": "C.UTF-8"}
    inventory = "".join(f"spark-{n + 1}," for n in range(nodes))
    return lab.time(peers / "ansible-playbook", "-i", inventory, "play.yaml", env=env)


def slopes(lab, nodes, more, rounds, **tools):
    """Each tool's time for four steps, and the milliseconds that each of `more` further steps adds."""
    work = {
        f"{name} {steps}": partial(tool, lab, nodes, steps) for name, tool in tools.items() for steps in (4, 4 + more)
    }
    times = medians(rounds, **work)
    whole = {name: times[f"{name} 4"] for name in tools}
    return whole, {name: (times[f"{name} {4 + more}"] - whole[name]) / more * 1000 for name in tools}


def measure(peers):
    with bed() as lab:
        whole, step = slopes(lab, 4, 200, 5, ours=sparkqual, asyncssh=asyncssh, pyinfra=partial(pyinfra, peers))
        step |= slopes(lab, 4, 10, 1, ansible=partial(ansible, peers))[1]
    beside = ", ".join(f"{name} {step[name]:.1f} ms" for name in ("asyncssh", "pyinfra", "ansible"))
    ratios = (
        f"{step['ours'] / step['asyncssh']:.2f}× asyncssh, {step['pyinfra'] / step['ours']:.1f}× faster than pyinfra"
    )
    row("One more step on 4 nodes", f"{step['ours']:.1f} ms", beside, ratios)
    ours, theirs = whole["ours"], whole["pyinfra"]
    row("A whole run of four steps", f"{ours:.2f} s", f"pyinfra {theirs:.2f} s", f"{ours / theirs:.2f}×")


def measure_at_scale():
    for nodes in (32, 64):
        with bed(nodes) as lab:
            ours, theirs = slopes(lab, nodes, 200, 1, ours=sparkqual, asyncssh=asyncssh)[1].values()
        figure = f"{ours:.0f} ms, {ours / nodes:.1f} a node"
        row(f"One more step on {nodes} nodes", figure, f"asyncssh {theirs:.0f} ms", f"{ours / theirs:.2f}×")


def measure_spread():
    """Waiting stands in for GPU work: the rig's nodes share this machine's cores."""
    recipe = {
        "name": "spread",
        "checks": {"unit": exit_check("sleep 20", nodes="any")},
        "arms": {f"m{n}": {} for n in range(12)},
    }
    with bed() as lab:
        four, one = (lab.time_run(lab.write("recipe.yaml", recipe | {"world": world})) for world in (4, 1))
    row(
        "12 one-node arms of 20 s, on 4 nodes", f"{four:.1f} s", f"on one node {one:.1f} s", f"{one / four:.2f}× faster"
    )
