"""The root of both file formats."""

from pydantic import BaseModel, ConfigDict


class Spec(BaseModel):
    """A part of a user's file. It reads from YAML scalars kept as text, and from its own JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, populate_by_name=True)
