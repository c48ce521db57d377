"""Finds or adds the rows of the lookup tables, many at a time."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from kernelgate.store.database import Database

_KEYS_A_QUERY = 500

Item = TypeVar("Item")


def storable(text: str) -> str:
    """PostgreSQL's text holds no NUL, and neither database takes half a surrogate pair."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def in_chunks(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Few enough for one `IN`."""
    return (items[at : at + _KEYS_A_QUERY] for at in range(0, len(items), _KEYS_A_QUERY))


class Lookups:
    """The ids of the lookup rows that a writer has met."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._ids: dict[sa.Table, dict[tuple[Any, ...], int]] = {}

    def forget(self) -> None:
        """For after a rollback."""
        self._ids.clear()

    def id(self, connection: sa.Connection, table: sa.Table, *row: str | int) -> int:
        return self.ids(connection, table, [row])[0]

    def ids(self, connection: sa.Connection, table: sa.Table, rows: Sequence[tuple[Any, ...]]) -> list[int]:
        """A row has a value for each column that the table's digest covers."""
        known = self._ids.setdefault(table, {})
        names = table.info["digested"]
        if unknown := {_digest(names, row): row for row in rows if row not in known}:
            found = _stored_ids(connection, table, list(unknown))
            missing = [digest for digest in unknown if digest not in found]
            columns = {name: [_cell(unknown[each][at]) for each in missing] for at, name in enumerate(names)}
            self._database.insert(connection, table, {"digest": missing, **columns})
            found |= _stored_ids(connection, table, missing)
            known.update((row, found[digest]) for digest, row in unknown.items())
        return [known[row] for row in rows]


def _cell(value: str | int) -> str | int:
    return storable(value) if isinstance(value, str) else value


def _digest(names: Sequence[str], row: tuple[Any, ...]) -> str:
    return hashlib.sha256(json.dumps(dict(zip(names, row, strict=True)), sort_keys=True).encode()).hexdigest()


def _stored_ids(connection: sa.Connection, table: sa.Table, digests: Sequence[str]) -> dict[str, int]:
    query = sa.select(table.c.digest, table.c.id)
    return {
        digest: found
        for chunk in in_chunks(digests)
        for digest, found in connection.execute(query.where(table.c.digest.in_(chunk)))
    }
