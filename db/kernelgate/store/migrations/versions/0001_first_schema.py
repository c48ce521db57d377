"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _lookup("projects", "name")
    _lookup("commits", "hash", parent="project")
    described = {
        "authored_at": sa.DateTime,
        "generation": sa.Integer,
        "subject": sa.Text,
        "url": sa.Text,
        "is_dropped": sa.Boolean,
    }
    for name, kind in described.items():
        op.add_column("commits", sa.Column(name, kind))
    for table in ("machines", "devices", "environments"):
        _lookup(table, "name", "details")
    _lookup("benchmarks", "name", "version", "unit", parent="project")
    _lookup("series", "params", "facts", parent="benchmark")
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("uid", sa.String(64), nullable=False, unique=True),
        sa.Column("commit_id", sa.Integer, sa.ForeignKey("commits.id"), nullable=False),
        sa.Column("machine_id", sa.Integer, sa.ForeignKey("machines.id"), nullable=False),
        sa.Column("device_id", sa.Integer, sa.ForeignKey("devices.id")),
        sa.Column("environment_id", sa.Integer, sa.ForeignKey("environments.id"), nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("tier", sa.Text, nullable=False),
        sa.Column("dirty", sa.Boolean),
        sa.Column("seed", sa.BigInteger),
        sa.Column("shard", sa.Text),
        sa.Column("started_at", sa.DateTime, nullable=False),
        sa.Column("finished_at", sa.DateTime),
    )
    op.create_table(
        "measurements",
        sa.Column("run_id", sa.Integer, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("series_id", sa.Integer, sa.ForeignKey("series.id"), primary_key=True),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("status", sa.String(7), nullable=False),
        sa.Column("value", sa.Double),
        sa.Column("reason", sa.Text),
        *(sa.Column(name, sa.Double) for name in ("ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat")),
        sa.CheckConstraint("status = 'ok' OR status = 'failed' OR status = 'skipped'", name="status"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "samples",
        sa.Column("run_id", sa.Integer, primary_key=True),
        sa.Column("series_id", sa.Integer, primary_key=True),
        sa.Column("round_sizes", sa.LargeBinary, nullable=False),
        sa.Column("doubles", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["run_id", "series_id"], ["measurements.run_id", "measurements.series_id"]),
    )
    op.create_table(
        "gates",
        sa.Column("head_run_id", sa.Integer, sa.ForeignKey("runs.id"), primary_key=True, autoincrement=False),
        sa.Column("base_run_id", sa.Integer, sa.ForeignKey("runs.id"), nullable=False),
        sa.Column("verdict", sa.Text, nullable=False),
        sa.Column("report", sa.Text, nullable=False),
    )
    op.create_table(
        "notices",
        sa.Column("uid", sa.String(64), primary_key=True),
        sa.Column("project_id", sa.Integer, sa.ForeignKey("projects.id"), nullable=False),
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("cause", "after_commit", "at_commit", "cases")
        ),
        sa.Column("reported_by", sa.Text),
        sa.Column("note", sa.Text),
        sa.Column("given_at", sa.DateTime, nullable=False),
    )
    for table, column in (("series", "benchmark_id"), ("runs", "commit_id")):
        op.create_index(f"ix_{table}_{column}", table, [column])


def _lookup(table: str, *texts: str, parent: str | None = None) -> None:
    parents = (
        [sa.Column(f"{parent}_id", sa.Integer, sa.ForeignKey(f"{parent}s.id"), nullable=False)]
        if parent
        else []
    )
    op.create_table(
        table,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("digest", sa.String(64), nullable=False, unique=True),
        *parents,
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
    )
