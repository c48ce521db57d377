"""Adds each run's protocol, each sample's interleaved group, and each case's metric, suite and direction.

Format 0001 held asv's benchmarks alone, and its readers took those three from asv's naming rules.
"""

import hashlib
import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("runs", sa.Column("protocol", sa.Text, nullable=False, server_default="median"))
    op.add_column("series", sa.Column("metric", sa.Text, nullable=False, server_default=""))
    op.add_column("series", sa.Column("suite", sa.Text, nullable=False, server_default=""))
    op.add_column("series", sa.Column("direction", sa.Integer, nullable=False, server_default="0"))
    op.add_column("samples", sa.Column("group_uid", sa.Text))
    op.add_column("samples", sa.Column("warm_up_calls", sa.BigInteger))
    op.add_column("samples", sa.Column("turn_calls", sa.BigInteger))
    op.add_column("samples", sa.Column("is_steady", sa.Boolean))
    op.execute("UPDATE runs SET protocol = 'asv' WHERE kind = 'asv'")
    connection = op.get_bind()
    query = sa.text(
        "SELECT series.id, series.digest, benchmark_id, params, facts, name, unit "
        "FROM series JOIN benchmarks ON benchmarks.id = benchmark_id"
    )
    if rows := connection.execute(query).all():
        update = (
            "UPDATE series SET metric = :metric, suite = :suite, direction = :direction, digest = :digest"
        )
        connection.execute(sa.text(f"{update} WHERE id = :id"), list(map(_described, rows)))
        _mark_groups(connection, rows)


def _described(row: Any) -> dict[str, Any]:
    facts = json.loads(row.facts)
    *owners, function = row.name.split(".")
    module = owners[:-1] if owners and owners[-1][:1].isupper() else owners
    metric = "tracked"
    if re.match("time(raw)?_|Time(raw)?[A-Z_]", function):
        metric = "time"
    elif re.match("(peak)?mem_|(Peak)?Mem[A-Z_]", function):
        metric = "memory"
    elif "beside" in facts and row.unit == "seconds":
        metric = "device"
    suite = str(facts.get("suite") or ".".join(module) or "__init__")
    added = {"metric": metric, "suite": suite, "direction": int(metric != "tracked")}
    before = {"benchmark_id": row.benchmark_id, "params": row.params, "facts": row.facts}
    # A series that was renamed in place kept its digest. A new one might be another row's.
    digest = _digest(before | added) if row.digest == _digest(before) else row.digest
    return {"id": row.id, "digest": digest, **added}


def _mark_groups(connection: sa.Connection, rows: Any) -> None:
    """`run` and `peers` interleaved a case's variants, as did a nightly of the suites that have a device.

    A gate interleaved the two sides of each case, and nothing else.
    """
    groups = op.create_table(
        "series_groups",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("variants", sa.Text),
        sa.Column("sides", sa.Text),
    )
    connection.execute(groups.insert(), list(map(_groups_of, rows)))
    for column, condition in (
        ("variants", "kind IN ('run', 'peers') OR (kind = 'nightly' AND device_id IS NOT NULL)"),
        ("sides", "kind IN ('gate', 'pair')"),
    ):
        op.execute(
            f"UPDATE samples SET group_uid = (SELECT {column} FROM series_groups WHERE id = series_id) "
            f"WHERE run_id IN (SELECT id FROM runs WHERE {condition})"
        )
    op.drop_table("series_groups")


def _groups_of(row: Any) -> dict[str, Any]:
    params = json.loads(row.params)
    subject = json.loads(row.facts).get("beside", row.name)
    others = {name: value for name, value in params.items() if name != "variant"}
    return {
        "id": row.id,
        "variants": _digest([subject, others])[:16],
        "sides": _digest([row.name, params])[:16],
    }


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
