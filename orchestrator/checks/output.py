"""Reading what commands printed, without holding up the run."""

import asyncio
from collections.abc import Callable, Sequence

from sparkqual.orchestrator.checks.stage import Ran
from sparkqual.orchestrator.evidence.measurement import Reading

_INLINE = 32 << 10
"""Below this many bytes, a hop to a thread would be a large part of the cost."""


async def read_each(results: Sequence[Ran], read: Callable[[Ran], Reading]) -> list[Reading]:
    def read_all() -> list[Reading]:
        return [read(ran) for ran in results]

    size = sum(path.stat().st_size for ran in results for path in (ran.log, *ran.collected))
    return read_all() if size < _INLINE else await asyncio.to_thread(read_all)
