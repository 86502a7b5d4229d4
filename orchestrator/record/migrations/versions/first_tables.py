"""Runs, their facts and samples, and attachments."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "run",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("recipe", sa.String, nullable=False, index=True),
        sa.Column("state", sa.String, nullable=False, index=True),
        sa.Column("verdict", sa.String, index=True),
        sa.Column("started", sa.Float, nullable=False, index=True),
        sa.Column("ended", sa.Float),
        sa.Column("outline", sa.String, nullable=False),
        sa.Column("plan", sa.String, nullable=False),
        sa.Column("handover", sa.String),
        sa.PrimaryKeyConstraint("id", name="pk_run"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "fact",
        sa.Column("run", sa.Integer, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("body", sa.String, nullable=False),
        sa.PrimaryKeyConstraint("run", "number", name="pk_fact"),
        _of_a_run("fact"),
    )
    op.create_table(
        "sample",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("run", sa.Integer, nullable=False),
        sa.Column("body", sa.String, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_sample"),
        _of_a_run("sample"),
        sa.Index("ix_sample_run", "run", "id"),
    )
    op.create_table(
        "blob",
        sa.Column("sha256", sa.String, nullable=False),
        sa.Column("deflated", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("sha256", name="pk_blob"),
    )
    op.create_table(
        "attachment",
        sa.Column("run", sa.Integer, nullable=False),
        sa.Column("check", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("sha256", sa.String, nullable=False, index=True),
        sa.Column("private", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("run", "check", "name", name="pk_attachment"),
        _of_a_run("attachment"),
        sa.ForeignKeyConstraint(["sha256"], ["blob.sha256"], name="fk_attachment_sha256_blob"),
    )


def _of_a_run(table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(["run"], ["run.id"], name=f"fk_{table}_run_run", ondelete="CASCADE")
