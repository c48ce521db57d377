"""Whether two files that differ in their bytes are still the same to a benchmark."""

import re
import struct
from collections.abc import Sequence
from contextlib import suppress

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_SECTION_NOTE, _SECTION_NO_BITS, _SECTION_IS_LOADED = 7, 8, 2
_HASH = re.compile(rb"(?<![0-9a-f])[0-9a-f]{7,64}(?![0-9a-f])")
_LITERAL = rb"""(?:"[^"\\]*"|'[^'\\]*'|[\d(),. ]|[Tt]rue|[Ff]alse|None|null)+"""
_VERSION = rb"_*(?:[a-z]+_)?version(?:_tuple|_info)?_*"
# What setuptools-scm, versioneer and their like write beside a version.
_STAMPED = rb"(?:%s|_*(?:commit(?:_id)?|(?:git_|full-)revision(?:id)?|date|dirty|release)_*)" % _VERSION
_STAMP = re.compile(
    rb"""\s*((?:"?%s"?(?:: *\w+)? *[=:] *)+)(?:%s|(?<=^Version: )\S+)\s*""" % (_STAMPED, _LITERAL),
    re.IGNORECASE,
)
_LOCAL_VERSION = re.compile(rb"""version_*"?[^"']*["' ]\d[\w.]*\+(?:\w+\.)*g?[0-9a-f]{7,}\b""", re.IGNORECASE)


def as_used(name: str, content: bytes) -> bytes:
    """Less the parts that no running program depends on."""
    if name.endswith((".dist-info/METADATA", ".egg-info/PKG-INFO")):
        return content.partition(b"\n\n")[0]  # The rest is the README.
    if name == "pyvenv.cfg":
        return re.sub(rb"(?m)^(command|prompt) *=.*\n", b"", content)
    if content.startswith(_ELF_64_LITTLE_ENDIAN):
        with suppress(struct.error):
            return _loaded_sections(content) or content
    return content


def differ_only_in_commit(texts: Sequence[bytes], commits: Sequence[Sequence[str]]) -> bool:
    """Of the base's and the head's version of a file, given the hashes that name each side."""
    sides = [_without_hashes(text, own).split(b"\n") for text, own in zip(texts, commits, strict=True)]
    if len(sides[0]) != len(sides[1]) or any(b"\0" in text for text in texts):
        return False
    pairs = [pair for pair in zip(*sides, strict=True) if pair[0] != pair[1]]
    stamps = [[_STAMP.fullmatch(line) for line in pair] for pair in pairs]
    if not all(old and new and old[1] == new[1] for old, new in stamps):
        return False
    # A plain version may choose a code path, so it may differ only from one that carries a commit.
    versions = [line for pair in pairs for line in pair if re.search(_VERSION, line, re.IGNORECASE)]
    return not pairs or any(_LOCAL_VERSION.search(line) or b"0" * 40 in line for line in versions)


def _without_hashes(text: bytes, commits: Sequence[str]) -> bytes:
    def masked(found: re.Match[bytes]) -> bytes:
        return b"0" * 40 if any(each.encode().startswith(found[0]) for each in commits) else found[0]

    return _HASH.sub(masked, text)


def _loaded_sections(elf: bytes) -> bytes:
    """Debugging information names the build's folder, and the build's id follows from that."""
    (table,), (size, count) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<HH", elf, 0x3A)
    parts = []
    for at in range(count):
        _, kind, flags, address, offset, length = struct.unpack_from("<IIQQQQ", elf, table + at * size)
        if flags & _SECTION_IS_LOADED and kind != _SECTION_NOTE:
            parts.append(struct.pack("<IQQQ", kind, flags, address, length))
            parts.append(b"" if kind == _SECTION_NO_BITS else elf[offset : offset + length])
    return b"\0" + b"".join(parts) if parts else b""
