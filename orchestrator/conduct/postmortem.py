"""Why a node rebooted, as far as the evidence goes. A changed boot id proves a reboot, and no more."""

from collections.abc import Sequence

from sparkqual.orchestrator.agent.wire import Memory

LOW = 0.1
FALLEN = 0.25


def cause(samples: Sequence[Memory], kernel: Sequence[str] | None) -> str:
    findings = []
    if samples:
        last, most = samples[-1], max(sample["available"] for sample in samples)
        reading = f"{last['available'] >> 20} MiB of {last['total'] >> 20} MiB available"
        if last["available"] < LOW * last["total"]:
            findings.append(f"probably out of memory: the last sample had {reading}")
        elif most - last["available"] > FALLEN * last["total"]:
            findings.append(f"cause unknown, but memory was falling fast: from {most >> 20} MiB to {reading}")
        else:
            findings.append(f"cause unknown: the last sample had {reading}")
    else:
        findings.append("cause unknown: no memory sample survived")
    if kernel:
        findings.append(f"that boot's kernel log says: {kernel[-1][:300]}")
    else:
        findings.append("that boot's kernel log is unreadable" if kernel is None else "its kernel log shows no fault")
    return "; ".join(findings)
