"""A person's terminal, with `sparkqual` running in it."""

import fcntl
import os
import re
import select
import termios

from tests.lab import until


class Terminal:
    def __init__(self, lab, *arguments, size=(30, 100)):
        self.master, slave = os.openpty()
        self.resize(*size)
        self.modes = termios.tcgetattr(self.master)
        self.process = lab.start(
            *arguments,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        self._slave, self.screen, self._seen = slave, "", 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._slave)
        os.close(self.master)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern):
        """Wait for output that has not been expected yet."""
        try:
            found = until(lambda: re.compile(pattern).search(self._read(), self._seen), 180)
        except AssertionError:
            raise AssertionError(f"no {pattern} in:\n{self.screen}") from None
        self._seen = found.end()
        return found

    def wait(self):
        until(lambda: (self._read(), self.process.poll())[1] is not None, 180)
        self._read()
        return self.process.returncode

    def _read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.screen += os.read(self.master, 1 << 16).decode(errors="replace")
        return self.screen
