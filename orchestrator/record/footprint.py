"""What each run takes up, for `prune` to weigh."""

from typing import NamedTuple

from sqlalchemy import Connection

from sparkqual.orchestrator.evidence.run import State

_FOOTPRINTS = """
SELECT id, state,
    coalesce(ended, (SELECT json_extract(body, '$.at') FROM fact WHERE run = run.id ORDER BY number DESC), started),
    length(outline) + length(plan)
        + (SELECT coalesce(sum(length(body)), 0) FROM fact WHERE fact.run = run.id)
        + (SELECT coalesce(sum(length(body)), 0) FROM sample WHERE sample.run = run.id)
        + (SELECT coalesce(sum(length(deflated) / (SELECT count(*) FROM attachment WHERE sha256 = blob.sha256)), 0)
            FROM attachment JOIN blob USING (sha256) WHERE attachment.run = run.id),
    (SELECT group_concat(json_extract(value, '$.tree'), ' ') FROM json_each(outline, '$.arms'))
FROM run ORDER BY id
"""


class Footprint(NamedTuple):
    id: int
    state: State
    active: float
    """When it last showed life."""
    size: int
    """About how many bytes it takes in the database. A file that runs share is counted in shares."""
    trees: frozenset[str]


def read_footprints(connection: Connection) -> list[Footprint]:
    rows = connection.exec_driver_sql(_FOOTPRINTS).all()
    return [Footprint(row[0], State(row[1]), row[2], row[3], frozenset((row[4] or "").split())) for row in rows]
