"""The toy's unit test: however a chunk is laid out, the kernels must read the rows that it was given."""

from __future__ import annotations

import json

from .kernels import MisalignedLoad, extend, fold


def observe(count: int) -> dict[str, object]:
    rows = list(range(1, count + 1))
    expected = fold(0, 7, rows)
    actual: int | str
    try:
        actual = extend(0, 7, rows)
    except MisalignedLoad:
        actual = "MisalignedLoad"
    return {"check": f"{count} rows", "actual": actual, "expected": expected, "passed": actual == expected}


if __name__ == "__main__":
    observations = [observe(count) for count in (2, 3, 15, 16, 17, 256)]
    passed = all(each["passed"] for each in observations)
    print(json.dumps({"observations": observations, "passed": passed}))
    raise SystemExit(not passed)
