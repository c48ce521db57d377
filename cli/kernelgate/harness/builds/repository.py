"""Reads a git repository, and copies revisions out of it. It never writes there."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelgate.harness.errors import HarnessError
from kernelgate.harness.layout import is_environment
from kernelgate.store.commits import short_hash

# A hook's environment names the user's repository and index, which would redirect every command here.
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(HarnessError):
    """A git command failed."""


def git(folder: Path, *arguments: str | Path, settings: Sequence[tuple[str, str]] = ()) -> str:
    """`settings` go by the environment, since they may hold a token that `ps` must not show."""
    variables = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    for at, (key, value) in enumerate(settings, int(variables.get("GIT_CONFIG_COUNT") or 0)):
        variables |= {
            f"GIT_CONFIG_KEY_{at}": key,
            f"GIT_CONFIG_VALUE_{at}": value,
            "GIT_CONFIG_COUNT": str(at + 1),
        }
    if shutil.which("git") is None:
        raise HarnessError("git is not installed: install it, or give two source folders or two interpreters")
    done = subprocess.run(
        ["git", "--no-optional-locks", "-c", "core.hooksPath=/dev/null", "-C", folder, *arguments],
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if done.returncode:
        raise GitError(f"git fails in {folder} ({done.stderr.decode(errors='replace').strip()}): mend that")
    return os.fsdecode(done.stdout).rstrip("\n")


def git_or_nothing(folder: Path, *arguments: str) -> str:
    """Nothing when the command fails, or there is no git."""
    try:
        return git(folder, *arguments)
    except HarnessError:
        return ""


def find_commit(folder: Path, revision: str) -> str:
    """The commit's hash, or nothing."""
    named = git_or_nothing(folder, "rev-parse", "--verify", "--end-of-options", revision)
    return named and git_or_nothing(folder, "rev-parse", "--verify", f"{named}^{{commit}}")


def repository_name(url: str) -> str:
    return re.split("[/:]", url.rstrip("/").removesuffix(".git"))[-1]


class Repository:
    """A git repository."""

    def __init__(self, folder: Path) -> None:
        try:
            self.is_bare = git(folder, "rev-parse", "--is-bare-repository") == "true"
        except GitError as error:
            if "dubious" in str(error):
                raise
            raise HarnessError(
                f"{folder} is not a git repository: name one with --repo, "
                "or give two source folders or two interpreters"
            ) from error
        self.root = folder if self.is_bare else Path(git(folder, "rev-parse", "--show-toplevel"))

    @classmethod
    def mirror(cls, url: str, folder: Path) -> "Repository":
        if folder.exists():
            git(folder, "fetch", "--prune", "--", url, "+refs/*:refs/*")
        else:
            git(folder.parent, "clone", "--mirror", "--", url, folder)
        return cls(folder)

    def require_history(self) -> None:
        if git(self.root, "rev-parse", "--is-shallow-repository") == "true":
            raise HarnessError(
                f"{self.root} is a shallow clone, which lacks the history that this needs: run `git fetch "
                "--unshallow`, or check out with `fetch-depth: 0`"
            )

    def find(self, revision: str) -> str:
        return find_commit(self.root, revision)

    def resolve(self, revision: str) -> str:
        if commit := self.find(revision):
            return commit
        remote = f"origin/{revision}"
        remedy = f"use {remote}" if self.find(remote) else "check its spelling, or `git fetch` it"
        raise HarnessError(
            f"{revision!r} is no revision of {self.root}, and no folder or interpreter: {remedy}"
        )

    def merge_base(self, first: str, second: str) -> str:
        if commit := git_or_nothing(self.root, "merge-base", first, second):
            return commit
        raise HarnessError(
            f"{short_hash(first)} and {short_hash(second)} share no history: "
            "give a base that the head grew from"
        )

    def first_parents(self, tip: str, *, after: str | None = None) -> list[str]:
        """Newest first: what landed on the tip's branch, less `after` and what came before it."""
        return git(
            self.root, "rev-list", "--first-parent", tip, *([f"^{after}"] if after else []), "--"
        ).split()

    def relatives(self, tip: str) -> set[str]:
        """The commit, its ancestors, and what any ref has on top of it."""
        later = git(self.root, "rev-list", "--ancestry-path", "--all", f"^{tip}", "--")
        return {*git(self.root, "rev-list", tip, "--").split(), *later.split()}

    def check_out(self, commit: str, target: Path) -> None:
        git(target.parent, "clone", "--quiet", "--shared", "--no-checkout", "--", self.root, target)
        git(target, "checkout", "--quiet", "--detach", commit, settings=self._fetching_settings())
        # git leaves out a file whose content it cannot find, and may still exit with 0.
        if missing := git(target, "ls-files", "-z", "--deleted").split("\0")[0]:
            raise HarnessError(
                f"the checkout of {short_hash(commit)} lacks {missing}: "
                f"run `git fetch --refetch` or `git fsck` in {self.root}"
            )
        if not (target / ".gitmodules").exists():
            return
        # The checkout's own submodules need no network, and may hold commits that were never pushed.
        listed = git_or_nothing(target, "config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$")
        for key, _, path in (entry.partition("\n") for entry in listed.split("\0") if entry):
            if (self.root / path / ".git").exists():
                git(target, "config", f"{key.removesuffix('.path')}.url", self.root / path)
        git(target, "-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")

    def _fetching_settings(self) -> list[tuple[str, str]]:
        """What lets a copy of a partial clone fetch the files that the clone has not."""
        pattern = (
            r"^(remote\..*\.(url|promisor|partialclonefilter)|(http|credential|url)\..*|core\.sshcommand)$"
        )
        listed = git_or_nothing(self.root, "config", "-z", "--local", "--includes", "--get-regexp", pattern)
        settings = []
        for key, _, value in (entry.partition("\n") for entry in listed.split("\0") if entry):
            # In the copy, `origin` is this repository, and a relative path would start elsewhere.
            is_path = key.endswith(".url") and value.startswith(".")
            settings.append(
                (re.sub(r"^remote\.", "remote.of-source-", key), str(self.root / value) if is_path else value)
            )
        return settings

    def copy_edits(self, target: Path, outputs: Sequence[Path]) -> str | None:
        """Makes a checkout of HEAD equal the working tree. Returns a digest of the edits, if there are any.

        New files count, unless git ignores them or they lie among `outputs` or in a virtual environment.
        """
        edits = sorted(set(self._edits([path.resolve() for path in outputs])))
        for name in edits:
            _remove(target / name)
        digest = hashlib.sha256()
        for name in edits:
            source, copy = self.root / name, target / name
            digest.update(os.fsencode(name) + b"\0")
            if source.is_symlink() or source.is_file():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, copy, follow_symlinks=False)
            elif (source / ".git").exists():
                shutil.copytree(source, copy, symlinks=True, ignore=shutil.ignore_patterns(".git"))
            digest.update(repr(fingerprints(copy)).encode())
        return digest.hexdigest() if edits else None

    def _edits(self, outputs: Sequence[Path]) -> Iterator[str]:
        listed = git(self.root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        for entry in filter(None, listed.split("\0")):
            state, name = entry[:2], entry[3:]
            path = self.root / name
            is_output = any(
                path.is_relative_to(each) for each in outputs if not self.root.is_relative_to(each)
            )
            folders = [self.root / folder for folder in Path(name).parents]
            is_generated = "__pycache__" in Path(name).parts or any(map(is_environment, folders))
            if state != "??" or not (is_output or is_generated):
                yield name
        # `git status` does not look at files that are marked assume-unchanged or skip-worktree.
        for entry in filter(None, git(self.root, "ls-files", "-z", "-v", "--stage").split("\0")):
            described, _, name = entry.partition("\t")
            tag, _, blob, _ = described.split()
            is_hidden = (tag.islower() or tag == "S") and (self.root / name).is_file()
            if is_hidden and git(self.root, "hash-object", "--", name) != blob:
                yield name


def fingerprints(path: Path) -> dict[str, str]:
    """A digest of each file at or under the path, by its name from there."""
    found = {}
    for each in sorted(path.rglob("*")) if path.is_dir() and not path.is_symlink() else [path]:
        name = each.relative_to(path)
        if {"__pycache__", ".git"} & set(name.parts):
            continue
        if each.is_symlink():
            found[str(name)] = str(each.readlink())
        elif each.is_file():
            with each.open("rb") as file:
                found[str(name)] = (
                    f"{hashlib.file_digest(file, 'sha256').hexdigest()} {os.access(each, os.X_OK)}"
                )
    return found


def digest_of(folder: Path, outputs: Sequence[Path] = ()) -> str:
    """Of the files in a suite's folder, less hidden ones and those in `outputs`, which running it writes."""
    digest, left_out = hashlib.sha256(), {each.resolve() for each in outputs}
    for parent, folders, names in os.walk(root := folder.resolve()):
        folders[:] = sorted(
            name
            for name in folders
            if name[0] != "." and name != "__pycache__" and Path(parent, name) not in left_out
        )
        for path in (Path(parent, name) for name in sorted(names) if name[0] != "."):
            digest.update(ascii((str(path.relative_to(root)), fingerprints(path))).encode())
    return digest.hexdigest()[:32]


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()
