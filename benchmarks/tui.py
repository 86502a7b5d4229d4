"""Measure the viewer as a person meets it: a real process, on a pseudo-terminal of 160 by 48.

Run from the repository's root: python -m benchmarks.tui. It needs Linux, and about 1.5 GB in the temporary folder.
"""

import asyncio
import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sparkqual.orchestrator.evidence.run import State
from sparkqual.orchestrator.record.home import Home
from sparkqual.orchestrator.record.record import Record
from tests.tui.script import Script

LINE = b"INFO 10-17 03:12:45 [scheduler.py:412] step=%09d running=8 waiting=0 kv_cache=41.7%% tokens/s=212.4\n"
UP, DOWN, LEFT, RIGHT, PAGE_UP, PAGE_DOWN = (f"\x1b[{code}".encode() for code in ("A", "B", "D", "C", "5~", "6~"))
IDLE_SECONDS = 30


class Terminal:
    def __init__(self, home: Home, run: int) -> None:
        self._fd, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 48, 160, 0, 0))
        command = [sys.executable, "-m", "sparkqual", "watch", str(run)]
        environment = os.environ | {"SPARKQUAL_HOME": str(home.root), "TERM": "xterm-256color"}
        began = time.perf_counter()
        self._process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        os.close(theirs)
        self.press(b"", until=b"Outcomes")
        self.start_up = time.perf_counter() - began
        self.drain(2)

    def press(self, key: bytes, until: bytes) -> float:
        """Seconds from the key to the moment when the terminal has been sent `until`."""
        seen, began = b"", time.perf_counter()
        os.write(self._fd, key)
        while until not in seen:
            if not select.select([self._fd], [], [], 60)[0]:
                raise TimeoutError(f"{key!r} did not draw {until!r}")
            seen = seen[-len(until) :] + os.read(self._fd, 1 << 16)
        return time.perf_counter() - began

    def drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self._fd], [], [], left)[0]:
                os.read(self._fd, 1 << 16)

    def latencies(self, presses: list[tuple[bytes, bytes]]) -> str:
        times = []
        for key, until in presses:
            times.append(1000 * self.press(key, until))
            self.drain(0.13)
        p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
        return f"median {statistics.median(times):.0f} ms, p95 {p95:.0f} ms, worst {max(times):.0f} ms of {len(times)}"

    def idle(self) -> str:
        before = self._cpu()
        self.drain(IDLE_SECONDS)
        return f"{(self._cpu() - before) / IDLE_SECONDS:.1%} of a core"

    def peak_mib(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) // 1024

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._fd)

    def _cpu(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def watching(record: Record, script: Script) -> Iterator[Terminal]:
    asyncio.run(script.writer.flush())
    terminal = Terminal(record.home, script.id)
    try:
        yield terminal
    finally:
        terminal.close()


@contextmanager
def every(seconds: float, work: Callable[[int], None]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        began, count = time.monotonic(), 0
        while not done.wait(max(began + count * seconds - time.monotonic(), 0)):
            work(count)
            count += 1

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def sampling(script: Script) -> Callable[[int], None]:
    def sample(count: int) -> None:
        script.sample(0.4 + count % 7 / 20)
        script.chart(script.outline.arms[-1].name, 200 + count % 9 * 10)

    return sample


def flooding(script: Script, arm: str) -> Callable[[int], None]:
    """Called 50 times a second, it writes 50,000 lines a second."""

    def flood(count: int) -> None:
        for node in script.nodes:
            script.print(arm, node, (LINE % count) * (1000 // len(script.nodes)))

    return flood


def soaking(record: Record, **shape: object) -> Script:
    script = Script(record, **shape)
    for arm in script.outline.arms[:-1]:
        script.whole(arm.name)
    script.up_to_the_soak(script.outline.arms[-1].name)
    return script


def report(what: str, figure: str) -> None:
    print(f"{what:<62}{figure}", flush=True)


def small(record: Record) -> None:
    script = soaking(record)
    with every(2, sampling(script)), watching(record, script) as terminal:
        report("Start-up", f"{terminal.start_up:.1f} s, {terminal.peak_mib()} MiB")
        report("Idle: a live soak on 4 nodes", terminal.idle())
        with every(0.02, flooding(script, "candidate")):
            terminal.drain(1)
            moves = [(UP, b" met"), (DOWN, b", expected pass")] * 30
            report("50,000 lines/s: moving in the matrix", terminal.latencies(moves))
            terminal.press(b"l", until=b"Other logs")
            terminal.drain(1)
            paging = [(PAGE_UP, b"% of"), (b"G", b"following")] * 30
            report("50,000 lines/s: paging and following 4 merged logs", terminal.latencies(paging))
        script.writer.close(State.STOPPED)
        terminal.press(b"\x1b", until=b"STOPPED")
        terminal.drain(2)
        report("Idle: a run that has ended", terminal.idle())


def huge_log(record: Record) -> None:
    script = soaking(record)
    block = b"".join(LINE % step for step in range(10_000))
    for _ in range((1 << 30) // len(block)):
        script.print("candidate", "spark-1", block)
    script.print("candidate", "spark-1", b"x" * 10_000_000 + b"\nfatal: the last line\n")
    with watching(record, script) as terminal:
        before = terminal.peak_mib()
        report("1 GiB log, ending in a 10 MB line: opening", f"{1000 * terminal.press(b'l', b'last line'):.0f} ms")
        terminal.drain(1)
        report("1 GiB log: top and end", terminal.latencies([(b"g", b"% of"), (b"G", b"following")] * 15))
        terminal.press(b"g", until=b"% of")
        terminal.press(b"/", until=b"Search for")
        terminal.press(b"last line", until=b"last line")
        searched = terminal.press(b"\r", until=b"fatal: ")
        report("1 GiB log: searching all of it", f"{searched:.1f} s")
        terminal.press(b"e", until=b"searching")
        report("1 GiB log: keys during a search", terminal.latencies([(b"g", b"step="), (b"G", b"xxxx")] * 6))
        report("1 GiB log: peak memory", f"{terminal.peak_mib()} MiB, from {before} before opening it")


def large(record: Record) -> None:
    script = soaking(record, arms=[f"mutant-{number}" for number in range(200)], nodes=64)
    with every(2, sampling(script)), watching(record, script) as terminal:
        report("200 arms, 64 nodes: start-up", f"{terminal.start_up:.1f} s, {terminal.peak_mib()} MiB")
        report("200 arms, 64 nodes: idle", terminal.idle())
        with every(1, lambda _: script.begin("mutant-199", "soak")):
            moves = [(PAGE_UP, b" met"), (PAGE_DOWN, b", expected pass")] * 30
            report("200 arms, 64 nodes: paging, with a new fact each second", terminal.latencies(moves))


def main() -> None:
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
    for scenario in (small, huge_log, large):
        if scenario.__name__ in (sys.argv[1:] or [scenario.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                scenario(Record(Home(Path(folder))))


if __name__ == "__main__":
    main()
