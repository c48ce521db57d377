"""Stores and reads gates: the link between two runs, with their verdict and report."""

import json

import sqlalchemy as sa

from kernelgate.store.database import Database
from kernelgate.store.json_text import strict_json
from kernelgate.store.records import Gate
from kernelgate.store.schema import gates, runs

_BASE, _HEAD = runs.alias(), runs.alias()
_LINKED = gates.join(_HEAD, gates.c.head_run_id == _HEAD.c.id).join(_BASE, gates.c.base_run_id == _BASE.c.id)


def save_gate(database: Database, gate: Gate) -> None:
    """Its runs must be stored. A gate that is already there stays as it is."""
    with database.writing() as connection:
        base, head = (
            connection.execute(sa.select(runs.c.id).where(runs.c.uid == uid)).scalar_one()
            for uid in (gate.base_uid, gate.head_uid)
        )
        if connection.scalar(sa.select(gates.c.verdict).where(gates.c.head_run_id == head)) is None:
            row = {"verdict": gate.verdict, "report": strict_json(gate.report)}
            connection.execute(gates.insert().values(base_run_id=base, head_run_id=head, **row))


def gate_links(database: Database) -> dict[str, str]:
    """The uid of each gate's base run, by that of its head run."""
    query = sa.select(_HEAD.c.uid, _BASE.c.uid).select_from(_LINKED)
    with database.reading() as connection:
        return {row[0]: row[1] for row in connection.execute(query)}


def read_gate(database: Database, head_uid: str) -> Gate:
    query = sa.select(_BASE.c.uid, gates.c.verdict, gates.c.report).select_from(_LINKED)
    with database.reading() as connection:
        row = connection.execute(query.where(_HEAD.c.uid == head_uid)).one()
    return Gate(base_uid=row.uid, head_uid=head_uid, verdict=row.verdict, report=json.loads(row.report))


def gate_verdicts(database: Database) -> dict[str, str]:
    """By the uid of each gate's head run."""
    with database.reading() as connection:
        rows = connection.execute(sa.select(_HEAD.c.uid, gates.c.verdict).select_from(_LINKED))
        return {row[0]: row[1] for row in rows}
