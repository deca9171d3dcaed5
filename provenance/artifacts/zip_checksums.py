"""Tests the CRC-32 of each stored member as a ZIP goes by, which `torch.load` does not."""

import struct
import zlib
from collections.abc import Iterator

from ahocorasick_rs import BytesAhoCorasick

from provenance.store import Stream

from .reading import MalformedError, quoted

_HEADER, _DESCRIPTOR = struct.Struct("<6xHH4xII4xHH"), struct.Struct("<4xII4x")
_HAS_DESCRIPTOR, _ZIP64, _PIECE = 8, 0xFFFFFFFF, 1 << 18
# `bytes.find` takes ten times as long, and twice as long as the checksum.
_DESCRIPTOR_MARK = BytesAhoCorasick([b"PK\x07\x08"])


class Checksums:
    """Read `stream` to its end in place of the ZIP's own, then call `facts`."""

    def __init__(self, whole: Stream) -> None:
        self.stream = Stream(self._pieces(whole), whole.size)
        self._fault: str | None = None
        self._is_followed = False

    def facts(self) -> dict[str, str]:
        self.stream.peek(1)  # The last piece is judged after it is handed over.
        if self._fault:
            raise MalformedError(f"is damaged: {self._fault}")
        return {} if self._is_followed else {"uncertainty": "not all its checksums could be tested"}

    def _pieces(self, whole: Stream) -> Iterator[bytes]:
        while not self._fault and len(header := whole.peek(_HEADER.size)) == _HEADER.size:
            flags, method, stated, size, name_bytes, extra_bytes = _HEADER.unpack(header)
            if not header.startswith(b"PK"):
                self._fault = f"no member begins at byte {whole.position:,}"
            if not header.startswith(b"PK\x03\x04") or (size == _ZIP64 and not flags & _HAS_DESCRIPTOR):
                self._is_followed = header.startswith(b"PK\x01\x02")
                break
            yield (header := whole.read(_HEADER.size + name_bytes + extra_bytes))
            name = quoted(header[_HEADER.size :][:name_bytes].decode(errors="replace"))
            found = 0
            for piece in _to_descriptor(whole) if flags & _HAS_DESCRIPTOR else _next(whole, size):
                found = zlib.crc32(piece, found)
                yield piece
            if flags & _HAS_DESCRIPTOR:
                # That of ZIP64 is longer by the upper halves of two sizes.
                is_short = whole.peek(_DESCRIPTOR.size + 4).endswith((b"PK\x03\x04", b"PK\x01\x02"))
                yield (descriptor := whole.read(_DESCRIPTOR.size + 8 * (not is_short)))
                stated = int.from_bytes(descriptor[4:8], "little")
            if whole.position == whole.size:
                self._fault = f"nothing marks the end of {name}"
            # PyTorch can be told to write 0 in place of a checksum.
            elif method == 0 and stated not in (0, found):
                self._fault = f"{name} does not match its checksum"
        yield from whole.chunks()


def _next(whole: Stream, count: int) -> Iterator[bytes]:
    return (whole.read(min(_PIECE, count - start)) for start in range(0, min(count, whole.size), _PIECE))


def _to_descriptor(whole: Stream) -> Iterator[bytes]:
    """A member's size comes after its data, which may hold the same mark, but not with that size."""
    start = whole.position
    # Most members are small, so the window grows with what has been read.
    while len(window := whole.peek(min(_PIECE, 1024 + 4 * (whole.position - start)))) >= _DESCRIPTOR.size:
        last = len(window) - _DESCRIPTOR.size
        for _, at, _ in _DESCRIPTOR_MARK.find_matches_as_indexes(window):
            if at <= last and _DESCRIPTOR.unpack_from(window, at)[1] == (whole.position + at - start) % 2**32:
                yield whole.read(at)
                return
        yield whole.read(last + 1)
