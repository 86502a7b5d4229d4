"""The tables. A run is a header and an append-only history, so a new kind of fact needs no migration."""

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

# Alembic can only alter a SQLite table whose constraints have names.
SQLModel.metadata.naming_convention = {
    "ix": "ix_%(column_0_label)s",
    "uq": "uq_%(table_name)s_%(column_0_name)s",
    "ck": "ck_%(table_name)s_%(constraint_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s_%(referred_table_name)s",
    "pk": "pk_%(table_name)s",
}


class RunRow(SQLModel, table=True):
    __tablename__ = "run"
    # A number is never given out twice, even after `prune`: reports in pull requests cite it.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int | None = Field(default=None, primary_key=True)
    recipe: str = Field(index=True)
    state: str = Field(index=True)
    verdict: str | None = Field(default=None, index=True)
    """Only for finding runs. Whatever is shown is judged afresh."""
    started: float = Field(index=True)
    ended: float | None = None
    outline: str
    plan: str
    handover: str | None = None
    """What the next controller needs to take over this run's hold on the nodes."""


class FactRow(SQLModel, table=True):
    __tablename__ = "fact"

    run: int = Field(foreign_key="run.id", primary_key=True, ondelete="CASCADE")
    number: int = Field(primary_key=True)
    kind: str
    body: str


class SampleRow(SQLModel, table=True):
    __tablename__ = "sample"
    __table_args__ = (Index("ix_sample_run", "run", "id"),)

    id: int | None = Field(default=None, primary_key=True)
    run: int = Field(foreign_key="run.id", ondelete="CASCADE")
    body: str


class BlobRow(SQLModel, table=True):
    __tablename__ = "blob"

    sha256: str = Field(primary_key=True)
    deflated: bytes


class AttachmentRow(SQLModel, table=True):
    """Ties a blob to a run. A request body has the `check` that it was made for; a file has none."""

    __tablename__ = "attachment"

    run: int = Field(foreign_key="run.id", primary_key=True, ondelete="CASCADE")
    check: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    sha256: str = Field(foreign_key="blob.sha256", index=True)
    private: bool = False
