"""Gives each gate's rules, notes and ratios columns of their own, and marks the runs of a part of a suite.

Formats 0001 and 0002 held those facts only inside the gate's JSON report, which stays as it is.
"""

import json
import math
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_GEOMEAN_KEYS = {
    "time": "geomean",
    "device": "device_geomean",
    "memory": "memory_geomean",
    "tracked": "tracked_geomean",
}
_TEXT_COLUMNS = ("rules", "command", "notes", "new_cases", "unmeasured_cases")


def upgrade() -> None:
    op.add_column("runs", sa.Column("is_narrowed", sa.Boolean, nullable=False, server_default=sa.false()))
    for name in _TEXT_COLUMNS:
        op.add_column("gates", sa.Column(name, sa.Text, nullable=False, server_default=""))
    op.add_column("gates", sa.Column("build_log", sa.Text))
    ratios = op.create_table(
        "gate_ratios",
        sa.Column("head_run_id", sa.Integer, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("level", sa.Text, nullable=False),
        sa.Column("metric", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("ratio", sa.Double, nullable=False),
        sa.Column("low", sa.Double, nullable=False),
        sa.Column("high", sa.Double, nullable=False),
        sa.Column("direction", sa.Integer, nullable=False),
        sa.Column("value", sa.Double),
        sa.PrimaryKeyConstraint("head_run_id", "position", name="pk_gate_ratios"),
        sa.ForeignKeyConstraint(["head_run_id"], ["gates.head_run_id"], name="fk_gate_ratios_head_run_id"),
    )
    connection = op.get_bind()
    assignments = ", ".join(f"{name} = :{name}" for name in (*_TEXT_COLUMNS, "build_log"))
    for head in connection.scalars(sa.text("SELECT head_run_id FROM gates")).all():
        stored = sa.text("SELECT report FROM gates WHERE head_run_id = :head")
        report = json.loads(connection.execute(stored, {"head": head}).scalar_one())
        update = sa.text(f"UPDATE gates SET {assignments} WHERE head_run_id = :head")
        connection.execute(update, {"head": head, **_columns(report)})
        rows = [{"head_run_id": head, "position": at, **row} for at, row in enumerate(_ratios(report))]
        if rows:
            connection.execute(ratios.insert(), rows)


def _columns(report: Any) -> dict[str, str | None]:
    cases = report["cases"]
    return {
        "rules": json.dumps({"environments": 1, **report["rules"]}),
        "command": _storable(report["command"]),
        "notes": json.dumps(report["notes"]),
        "new_cases": json.dumps([case["name"] for case in cases if case["new"]]),
        "unmeasured_cases": json.dumps([case["name"] for case in cases if case["status"] == "unmeasured"]),
        "build_log": report["build_log"] and _storable(report["build_log"]),
    }


def _ratios(report: Any) -> Iterator[dict[str, Any]]:
    for metric, key in _GEOMEAN_KEYS.items():
        if geomean := report.get(key):
            yield _row("geomean", {**geomean, "metric": metric, "name": metric})
    yield from (_row("suite", suite) for suite in report["suites"])
    yield from (_row("case", case) for case in report["cases"] if case["ratio"] is not None)


def _row(level: str, judged: Any) -> dict[str, Any]:
    high = math.inf if judged["high"] is None else judged["high"]
    return {
        "level": level,
        "metric": judged["metric"],
        "name": _storable(judged["name"]),
        "ratio": judged["ratio"],
        "low": judged["low"],
        # An interval now lies below 1 only for an improvement, which took a stricter test than its end did.
        "high": high if judged["finding"] == "improvement" else max(high, 1),
        "direction": -1 if judged.get("higher_is_better") else 1,
        "value": judged["head"]["value"] if level == "case" else None,
    }


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
