"""Keeps which changes a nightly has reported, and which a person has acknowledged."""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields

import sqlalchemy as sa

from kernelgate.store.database import Database
from kernelgate.store.lookups import storable
from kernelgate.store.records import Acknowledgement
from kernelgate.store.schema import acknowledgements, projects
from kernelgate.store.writing import Writer


def save_acknowledgements(database: Database, project: str, given: Sequence[Acknowledgement]) -> None:
    """Those that are already there are not doubled."""
    with Writer(database).transaction() as batch:
        project_id = batch.project_id(project)
        stored = set(batch.connection.scalars(sa.select(acknowledgements.c.uid)))
        rows = [
            {
                **asdict(each),
                "note": each.note and storable(each.note),
                "cases": json.dumps(sorted(each.cases)),
                "project_id": project_id,
            }
            for each in given
            if each.uid not in stored
        ]
        if rows:
            batch.connection.execute(acknowledgements.insert(), rows)


def read_acknowledgements(database: Database, project: str) -> list[Acknowledgement]:
    """Oldest first."""
    query = (
        sa.select(*(acknowledgements.c[each.name] for each in fields(Acknowledgement)))
        .join(projects)
        .where(projects.c.name == project)
        .order_by(acknowledgements.c.given_at, acknowledgements.c.uid)
    )
    with database.reading() as connection:
        return [
            Acknowledgement(**{**row, "cases": frozenset(json.loads(row["cases"]))})
            for row in connection.execute(query).mappings()
        ]
