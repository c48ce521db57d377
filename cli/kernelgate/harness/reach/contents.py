"""Whether two files that differ in their bytes are still the same to a benchmark."""

import re
import struct
from collections.abc import Sequence
from contextlib import suppress

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_ELF_LINKED_TYPES = (b"\x02\0", b"\x03\0")
_SECTION_NO_BITS = 8
# Debugging information names the build's folder, and the build's id follows from that.
_UNUSED_SECTIONS = (b".debug", b".zdebug", b".gnu_debug", b".note.gnu.build-id", b".symtab", b".strtab")

_HASH = re.compile(rb"(?<![0-9a-f])[0-9a-f]{7,64}(?![0-9a-f])")
_MASK = b"0" * 40
_MAY_BE_STAMPED = re.compile(r"\.py$|(^|/)(METADATA|PKG-INFO|VERSION(\.txt)?)$")
_LITERAL = rb"""(?:"[^"\\]*"|'[^'\\]*'|[\d(),. ]|true|false|None|null)+"""
_VERSION = rb"_*(?:short_|full_|git_)?version(?:_tuple|_info)?_*"
# What setuptools-scm, versioneer and their like write beside a version.
_COMPANIONS = rb"_*(?:commit(?:_id)?|(?:git_|full-)revision(?:id)?|date|dirty|release)_*"
_STAMP = re.compile(
    rb"""\s*((?:"?(?:%s|%s)"?(?:: *\w+)? *[=:] *)+)(?:%s|(?<=^Version: )\S+)\s*"""
    % (_VERSION, _COMPANIONS, _LITERAL),
    re.IGNORECASE,
)
# Its own hash, one that `git describe` wrote, or the distance from a tag.
_CARRIES_COMMIT = re.compile(
    rb"""\s*"?%s\b.*(?:%s|[+.-]g[0-9a-f]{7,}\b|\d\.dev\d)""" % (_VERSION, _MASK), re.IGNORECASE
)


def as_used(name: str, content: bytes) -> bytes:
    """Less the parts that no running program depends on."""
    if name.endswith((".dist-info/METADATA", ".egg-info/PKG-INFO")):
        return content.partition(b"\n\n")[0]  # The rest is the README.
    if name == "pyvenv.cfg":
        return re.sub(rb"(?m)^(command|prompt) *=.*\n", b"", content)
    if content.startswith(_ELF_64_LITTLE_ENDIAN) and content[16:18] in _ELF_LINKED_TYPES:
        with suppress(struct.error, IndexError):
            return _used_sections(content)
    return content


def differ_only_in_commit(name: str, texts: Sequence[bytes], commits: Sequence[Sequence[str]]) -> bool:
    """Of the base's and the head's version of a file, given the hashes that name each side."""
    sides = [_without_hashes(text, own).split(b"\n") for text, own in zip(texts, commits, strict=True)]
    if len(sides[0]) != len(sides[1]) or any(b"\0" in text for text in texts):
        return False
    if not (pairs := [pair for pair in zip(*sides, strict=True) if pair[0] != pair[1]]):
        return True
    stamps = ([_STAMP.fullmatch(line) for line in pair] for pair in pairs)
    # A plain version may choose a code path, so it may differ only from one that carries a commit.
    return (
        bool(_MAY_BE_STAMPED.search(name))
        and all(old and new and old[1] == new[1] for old, new in stamps)
        and any(_CARRIES_COMMIT.match(line) for pair in pairs for line in pair)
    )


def _without_hashes(text: bytes, commits: Sequence[str]) -> bytes:
    def masked(found: re.Match[bytes]) -> bytes:
        return _MASK if any(each.encode().startswith(found[0]) for each in commits) else found[0]

    return _HASH.sub(masked, text)


def _used_sections(elf: bytes) -> bytes:
    """With where each is loaded, and with whatever follows the table of sections."""
    (table,), (size, count, of_names) = (
        struct.unpack_from("<Q", elf, 0x28),
        struct.unpack_from("<3H", elf, 0x3A),
    )
    sections = [struct.unpack_from("<IIQQQQ", elf, table + at * size) for at in range(count)]
    names, parts = sections[of_names][4], [elf[:0x20], elf[table + count * size :]]
    for name, kind, flags, address, offset, length in sections:
        if not elf.startswith(_UNUSED_SECTIONS, names + name):
            parts.append(struct.pack("<IQQQ", kind, flags, address, length))
            parts.append(b"" if kind == _SECTION_NO_BITS else elf[offset : offset + length])
    return b"".join(parts)
