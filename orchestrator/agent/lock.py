"""The cluster lock: the same flock(2) that people take by hand."""

import contextlib
import fcntl
import glob
import os

from . import disk, machine, processes


class Lock:
    def __init__(self) -> None:
        self.path = ""
        self._file: int | None = None

    def take(self, path: str, holder: str) -> bool:
        if self._file is None and not self._take(path):
            return False
        # Renaming over the lock file would break exclusion, so its holder is named beside the session.
        disk.save("holder", {"lock": self.path, "holder": holder})
        return True

    def _take(self, path: str) -> bool:
        self.path = os.path.join(os.path.expanduser("~"), os.path.expanduser(path))
        # Closed on exec, so that no job can carry the lock off. NFS locks only a file that is open for writing.
        try:
            file = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
        except PermissionError:
            file = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(file)
            return False
        self._file = file
        with contextlib.suppress(OSError):
            os.utime(file)  # Or two nodes made from one disk image would have the same `mark`.
        return True

    def mark(self) -> str:
        """What two nodes agree on if their lock is one file, in a folder that they share."""
        with open(self.path, "rb") as file:  # Opening it makes NFS ask the server.
            status = os.fstat(file.fileno())
        return f"{status.st_ino} {status.st_ctime_ns}"

    def release(self) -> None:
        if self._file is not None:
            disk.remove("holder")
            os.close(self._file)
            self._file = None

    def holder(self) -> str:
        for session in glob.glob("../*/"):
            note = disk.load(f"{session}holder")
            if note and note["lock"] == self.path and is_alive(session):
                return str(note["holder"])
        for pid in self._processes():
            with contextlib.suppress(OSError):
                user = machine.user_name(os.stat(f"/proc/{pid}").st_uid)
                return f"{user}, process {pid}: {processes.command_line(pid)[:120]}"
        return "a process that cannot be seen from here"

    def _processes(self) -> list[int]:
        """Those that the kernel names, then those with the file open: `flock 9` exits, and its shell holds on."""
        pids: list[int] = []
        with contextlib.suppress(OSError), open("/proc/locks") as locks:
            inode = f":{os.stat(self.path).st_ino}"
            pids += [int(row[4]) for row in map(str.split, locks) if row[1] == "FLOCK" and row[5].endswith(inode)]
        real = os.path.realpath(self.path)
        for link in glob.glob("/proc/[0-9]*/fd/*"):
            with contextlib.suppress(OSError):
                if os.readlink(link) == real:
                    pids.append(int(link.split("/")[2]))
        return pids


def is_alive(session: str) -> bool:
    """Whether a daemon serves that session's folder."""
    try:
        with open(os.path.join(session, "alive")) as alive:
            fcntl.flock(alive, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
