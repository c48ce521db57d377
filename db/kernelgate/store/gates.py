"""Stores and reads gates: the link between two runs, and what was concluded from them."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict

import sqlalchemy as sa

from kernelgate.store.database import Database
from kernelgate.store.explanations import Explanation
from kernelgate.store.lookups import storable
from kernelgate.store.queries import among
from kernelgate.store.records import Gate, GateRatio, GateRules, Level, Verdict
from kernelgate.store.schema import gate_ratios, gates, runs

_BASE, _HEAD = runs.alias(), runs.alias()
_LINKED = gates.join(_HEAD, gates.c.head_run_id == _HEAD.c.id).join(_BASE, gates.c.base_run_id == _BASE.c.id)
_LISTS = ("notes", "new_cases", "unmeasured_cases", "reached_cases")


def save_gate(database: Database, gate: Gate, report: str) -> None:
    """Its runs must be stored. A gate that is already there stays as it is.

    `report` is the JSON report as the gate issued it. It is archived, and no figure is read from it.
    """
    with database.writing() as connection:
        base, head = (
            connection.execute(sa.select(runs.c.id).where(runs.c.uid == uid)).scalar_one()
            for uid in (gate.base_uid, gate.head_uid)
        )
        if connection.scalar(sa.select(gates.c.verdict).where(gates.c.head_run_id == head)) is not None:
            return
        connection.execute(
            gates.insert().values(
                base_run_id=base,
                head_run_id=head,
                verdict=gate.verdict,
                report=report,
                rules=json.dumps(gate.rules._asdict()),
                command=storable(gate.command),
                build_log=gate.build_log and storable(gate.build_log),
                explanations=json.dumps(list(map(asdict, gate.explanations))),
                **{name: json.dumps(getattr(gate, name)) for name in _LISTS},
            )
        )
        rows = [
            {**each._asdict(), "name": storable(each.name), "head_run_id": head, "position": position}
            for position, each in enumerate(gate.ratios)
        ]
        if rows:
            connection.execute(gate_ratios.insert(), rows)


def gate_links(database: Database) -> dict[str, str]:
    """The uid of each gate's base run, by that of its head run."""
    query = sa.select(_HEAD.c.uid, _BASE.c.uid).select_from(_LINKED)
    with database.reading() as connection:
        return {row[0]: row[1] for row in connection.execute(query)}


def gate_verdicts(database: Database) -> dict[str, Verdict]:
    """By the uid of each gate's head run."""
    with database.reading() as connection:
        rows = connection.execute(sa.select(_HEAD.c.uid, gates.c.verdict).select_from(_LINKED))
        return {row[0]: row[1] for row in rows}


def read_gates(database: Database, head_uids: Collection[str], level: Level | None = None) -> dict[str, Gate]:
    """By the uid of the head run. With a `level`, a gate has only its ratios of that level."""
    heads = sa.select(_HEAD.c.uid, _HEAD.c.id).select_from(_LINKED)
    columns = (column for column in gates.c if column.name != "report")
    of_gates = sa.select(*columns, _BASE.c.uid.label("base_uid"), _HEAD.c.uid).select_from(_LINKED)
    of_ratios = sa.select(gate_ratios.c.head_run_id, *(gate_ratios.c[name] for name in GateRatio._fields))
    if level:
        of_ratios = of_ratios.where(gate_ratios.c.level == level)
    ratios: dict[int, list[GateRatio]] = defaultdict(list)
    with database.reading() as connection:
        ids = [row.id for row in connection.execute(heads) if row.uid in head_uids]
        of_ratios = of_ratios.where(among(gate_ratios.c.head_run_id, ids))
        for head, *ratio in connection.execute(of_ratios.order_by(*gate_ratios.primary_key)):
            ratios[head].append(GateRatio(*ratio))
        return {
            row.uid: Gate(
                base_uid=row.base_uid,
                head_uid=row.uid,
                verdict=row.verdict,
                rules=GateRules(**json.loads(row.rules)),
                command=row.command,
                build_log=row.build_log,
                ratios=ratios[row.head_run_id],
                explanations=list(map(Explanation.from_json, json.loads(row.explanations))),
                **{name: json.loads(getattr(row, name)) for name in _LISTS},
            )
            for row in connection.execute(of_gates.where(among(gates.c.head_run_id, ids)))
        }


def copy_gate(source: Database, target: Database, head_uid: str) -> None:
    query = sa.select(gates.c.report).select_from(_LINKED).where(_HEAD.c.uid == head_uid)
    with source.reading() as connection:
        report = connection.execute(query).scalar_one()
    save_gate(target, read_gates(source, [head_uid])[head_uid], report)
