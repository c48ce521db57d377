"""The tables. A change here needs a migration; a test compares the two.

Rows of the lookup tables are named by a `digest` of their content, which keeps long texts out of the indexes.
`measurements` is thin, since histories are scanned by the million; raw samples lie beside it.
"""

from typing import Any

import sqlalchemy as sa

from kernelgate.store.records import STATS

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)


def _lookup(name: str, *columns: sa.Column[Any]) -> sa.Table:
    """The columns that may be NULL say more of a row, and are no part of what it is."""
    return sa.Table(
        name,
        metadata,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("digest", sa.String(64), nullable=False, unique=True),
        *columns,
        info={"digested": [column.name for column in columns if not column.nullable]},
    )


def _text(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False)


def _reference(name: str, table: str, *, nullable: bool = False, index: bool = False) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, sa.ForeignKey(f"{table}.id"), nullable=nullable, index=index)


projects = _lookup("projects", _text("name"))
commits = _lookup(
    "commits",
    _reference("project_id", "projects"),
    _text("hash"),
    sa.Column("authored_at", sa.DateTime),
    sa.Column("generation", sa.Integer),
    sa.Column("subject", sa.Text),
    sa.Column("url", sa.Text),
    sa.Column("is_dropped", sa.Boolean),
)
machines = _lookup("machines", _text("name"), _text("details"))
devices = _lookup("devices", _text("name"), _text("details"))
environments = _lookup("environments", _text("name"), _text("details"))
benchmarks = _lookup(
    "benchmarks", _reference("project_id", "projects"), _text("name"), _text("version"), _text("unit")
)
series = _lookup(
    "series",
    _reference("benchmark_id", "benchmarks", index=True),
    _text("params"),
    _text("facts"),
    _text("metric"),
    _text("suite"),
    sa.Column("direction", sa.Integer, nullable=False),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("uid", sa.String(64), nullable=False, unique=True),
    _reference("commit_id", "commits", index=True),
    _reference("machine_id", "machines"),
    _reference("device_id", "devices", nullable=True),
    _reference("environment_id", "environments"),
    _text("kind"),
    _text("tier"),
    sa.Column("dirty", sa.Boolean),
    sa.Column("seed", sa.BigInteger),
    sa.Column("shard", sa.Text),
    sa.Column("started_at", sa.DateTime, nullable=False),
    sa.Column("finished_at", sa.DateTime),
    _text("protocol"),
    sa.Column("is_narrowed", sa.Boolean, nullable=False),
    sa.Column("coverage", sa.Text),
    sa.Column("suite_digest", sa.Text),
)

measurements = sa.Table(
    "measurements",
    metadata,
    _reference("run_id", "runs"),
    _reference("series_id", "series"),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("status", sa.String(7), nullable=False),
    sa.Column("value", sa.Double),
    sa.Column("reason", sa.Text),
    *(sa.Column(name, sa.Double) for name in STATS),
    sa.PrimaryKeyConstraint("run_id", "series_id"),
    # For an IN, SQLite would build a table anew at every row.
    sa.CheckConstraint("status = 'ok' OR status = 'failed' OR status = 'skipped'", name="status"),
    sqlite_with_rowid=False,
)

samples = sa.Table(
    "samples",
    metadata,
    sa.Column("run_id", sa.Integer, primary_key=True),
    sa.Column("series_id", sa.Integer, primary_key=True),
    sa.Column("round_sizes", sa.LargeBinary, nullable=False),
    sa.Column("doubles", sa.LargeBinary, nullable=False),
    sa.Column("group_uid", sa.Text),
    sa.Column("warm_up_calls", sa.BigInteger),
    sa.Column("turn_calls", sa.BigInteger),
    sa.Column("is_steady", sa.Boolean),
    sa.ForeignKeyConstraint(["run_id", "series_id"], [measurements.c.run_id, measurements.c.series_id]),
)

gates = sa.Table(
    "gates",
    metadata,
    sa.Column("head_run_id", sa.Integer, sa.ForeignKey("runs.id"), primary_key=True, autoincrement=False),
    _reference("base_run_id", "runs"),
    _text("verdict"),
    _text("report"),
    _text("rules"),
    _text("command"),
    _text("notes"),
    _text("new_cases"),
    _text("unmeasured_cases"),
    sa.Column("build_log", sa.Text),
    _text("reached_cases"),
    _text("explanations"),
)

gate_ratios = sa.Table(
    "gate_ratios",
    metadata,
    sa.Column("head_run_id", sa.Integer, sa.ForeignKey("gates.head_run_id"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    _text("level"),
    _text("metric"),
    _text("name"),
    sa.Column("ratio", sa.Double, nullable=False),
    sa.Column("low", sa.Double, nullable=False),
    sa.Column("high", sa.Double, nullable=False),
    sa.Column("direction", sa.Integer, nullable=False),
    sa.Column("value", sa.Double),
)

acknowledgements = sa.Table(
    "notices",
    metadata,
    sa.Column("uid", sa.String(64), primary_key=True),
    _reference("project_id", "projects"),
    _text("cause"),
    _text("after_commit"),
    _text("at_commit"),
    _text("cases"),
    sa.Column("reported_by", sa.Text),
    sa.Column("note", sa.Text),
    sa.Column("given_at", sa.DateTime, nullable=False),
)
