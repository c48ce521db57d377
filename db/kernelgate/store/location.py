"""Where a database is: a file, or a PostgreSQL server. A password is never shown."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from kernelgate.store.errors import StoreError

DEFAULT_DB = ".kernelgate/results.sqlite"

URL_REMEDY = (
    "write postgresql://USER:PASSWORD@HOST:PORT/NAME, with any @, /, % or space in a value as %40, %2F, %25 "
    "or %20"
)

_HOST = r"(?:\[[^\]@/]*\]|[^\[:@/?,]*)(?::\d*)?"
# Stricter than libpq, which would take a part of a badly written password for a host, and print it.
_SERVER = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?P<rest>(?:(?P<user>[^:@/?]*)(?::(?:(?!password=)[^@/])*)?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^@?]*)?)(?:\?[^@]*)?)",
    re.IGNORECASE,
)
_SECRETS = re.compile(r"(?<=://)([^:/@\s]*:).*(?=@)|(password=)\S+", re.IGNORECASE)


@dataclass(frozen=True)
class Location:
    """The place of a database: a file, or a server."""

    shown: str
    path: Path | None = None
    """Of a SQLite file."""
    url: str | None = field(default=None, repr=False)
    """Of a server, for libpq."""

    @property
    def files(self) -> list[Path]:
        return [Path(f"{self.path}{end}") for end in ("", "-wal", "-shm")] if self.path else []

    @classmethod
    def parse(cls, text: str) -> "Location":
        if server := _SERVER.fullmatch(text.strip()):
            user = f"{server['user']}@" if server["user"] else ""
            return cls(f"postgresql://{user}{server['place']}", url=f"postgresql://{server['rest']}")
        if re.match(
            r"\s*postgres(ql)?(\+\w+)?(:|//)|[^:/@]+:(?!//)[^@]*@|.*\bpassword\s*=", text, re.IGNORECASE
        ):
            raise StoreError(f"the database's URL is malformed: {URL_REMEDY}")
        scheme, separator, rest = text.partition("://")
        if separator and (scheme != "sqlite" or not rest.startswith("/")):
            raise StoreError(
                f"cannot use a {scheme}:// database: give a file's path, sqlite:///PATH or postgresql://..."
            )
        if not (path := rest[1:] if separator else text):
            raise StoreError("the database's path is empty: give a file's path")
        return cls(path, Path(os.path.expanduser(path)))  # noqa: PTH111 - Path's raises for an unknown user.


def hide_passwords(text: str) -> str:
    """For text that may quote a URL as it was typed."""
    return _SECRETS.sub(lambda found: f"{found[1] or found[2]}***", text)


def make_folder(folder: Path) -> None:
    """The default folder is made inside checkouts, so it hides itself from git."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    if is_new and folder.name == ".kernelgate":
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
