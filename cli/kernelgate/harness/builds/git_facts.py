"""Asks git for commits' order and subjects, and works out their links."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime

from kernelgate.harness.builds.repository import Repository, git, git_or_nothing
from kernelgate.store.records import Commit

_REMOTE = re.compile(
    r"(?:https?://|ssh://|git://|(?=[\w.-]+@))(?:[^/]*@)?([\w.-]+)(?::\d+(?=/))?[:/]([\w./~-]+?)(?:\.git)?/?"
)


def describe(repository: Repository, hashes: Collection[str], commit_url: str | None) -> Iterator[Commit]:
    """Those of them that the repository has. `commit_url` is asv's `show_commit_url`."""
    start = _link_start(repository, commit_url)
    options = ("--all", "--topo-order", "--reverse", "--no-show-signature", "-z", "--format=%H %P%n%at%n%s")
    generations: dict[str, int] = {}
    for entry in filter(None, git(repository.root, "log", *options).split("\0")):
        family, seconds, subject = [*entry.split("\n", 2), ""][:3]
        commit, *parents = family.split()
        generations[commit] = 1 + max((generations[parent] for parent in parents), default=0)
        if commit in hashes:
            authored = datetime.fromtimestamp(int(seconds or 0), UTC).replace(tzinfo=None)
            yield Commit(commit, authored, generations[commit], subject, start and start + commit)


def _link_start(repository: Repository, commit_url: str | None) -> str | None:
    """With no user or password that a URL may hold."""
    if commit_url and re.fullmatch(r"https?://[\w./:@~%?=&;#+-]+", commit_url):
        return re.sub(r"(?<=//)[^/]*@", "", commit_url)
    address = web_address(git_or_nothing(repository.root, "config", "--get", "remote.origin.url"))
    return address and f"{address}/commit/"


def web_address(remote: str) -> str | None:
    """Of a remote that is on a server, with no user or password."""
    found = _REMOTE.fullmatch(remote)
    return found and f"https://{found[1]}/{found[2].lstrip('/')}"
