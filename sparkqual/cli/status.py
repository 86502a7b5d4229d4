"""Exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    REJECTED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    UNAVAILABLE = 4
    BUG = 70
    STOPPED = 130
