"""Animated PNG and WebP, IVF, YUV4MPEG and MXF. Each is a series of parts that state their lengths."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from provenance.common import limits
from provenance.store import Stream

from .ends import lacks, surplus
from .reading import MalformedError, require, take
from .video import frames

_PART = "its next part"
_Y4M_SIZE = re.compile(rb"(?=.* W(\d{1,6})\b)(?=.* H(\d{1,6})\b)(?:.* C(\w+))?")
# By chroma format: by how much the two planes of colour are narrower and lower.
_Y4M_PLANES = {b"420": (2, 2), b"422": (2, 1), b"411": (4, 1), b"444": (1, 1), b"mon": (0, 0)}
_Y4M_DEEP = re.compile(rb"(?:p|mono)(?:9|1\d)$")
_MXF_KEY, _MXF_FOOTER = b"\x06\x0e\x2b\x34", b"\x0d\x01\x02\x01\x01\x04"


def _parts(stream: Stream, header: Callable[[], tuple[bytes, int]]) -> Iterator[bytes]:
    """The kind of each part, once it has been passed. `header` reads a kind and a length."""
    for _ in range(limits.CONTAINER_PARTS):
        if stream.position == stream.size:
            return
        kind, size = header()
        require(stream, size, _PART)
        stream.skip(size)
        yield kind


def read_apng(stream: Stream) -> dict[str, Any]:
    def chunk() -> tuple[bytes, int]:
        head = take(stream, 8, _PART)
        return head[4:], int.from_bytes(head[:4]) + 4

    stream.skip(8)
    seen = 0
    for kind in _parts(stream, chunk):
        seen += kind == b"fcTL"
        if kind == b"IEND":
            return frames(seen) | surplus(stream.size, stream.position)
    raise lacks("a PNG's end mark")


def read_webp(stream: Stream) -> dict[str, Any]:
    size = int.from_bytes(take(stream, 8, _PART)[4:], "little")
    require(stream, size, "its RIFF chunk")
    if not size:
        return {"uncertainty": "it does not state its length"}
    take(stream, 4, _PART)

    def chunk() -> tuple[bytes, int]:
        head = take(stream, 8, _PART)
        if not head[:4].replace(b" ", b"").isalnum():
            raise MalformedError(f"is damaged: no chunk begins at byte {stream.position - 8:,}")
        length = int.from_bytes(head[4:], "little")
        return head[:4], length + length % 2

    seen = 0
    for kind in _parts(stream, chunk):
        seen += kind == b"ANMF"
        if stream.position >= 8 + size:
            return frames(seen) | surplus(stream.size, stream.position)
    return {"uncertainty": "it has too many parts to follow"}


def read_ivf(stream: Stream) -> dict[str, Any]:
    """Writers differ in what they put in the header's count of frames, so it proves no loss."""
    take(stream, 32, "its IVF header")
    seen = sum(
        1 for _ in _parts(stream, lambda: (b"", int.from_bytes(take(stream, 12, _PART)[:4], "little")))
    )
    return frames(seen) | {"uncertainty": "an IVF file has no end mark"}


def read_y4m(stream: Stream) -> dict[str, Any]:
    def line() -> bytes:
        return take(stream, len(stream.peek(1024).partition(b"\n")[0]) + 1, _PART)

    def frame() -> tuple[bytes, int]:
        if not line().startswith(b"FRAME"):
            raise MalformedError(f"is damaged: no frame begins before byte {stream.position:,}")
        return b"", size

    unmarked = {"uncertainty": "a YUV4MPEG file has no end mark"}
    stated = _Y4M_SIZE.match(line())
    if not stated or (chroma := stated[3] or b"420")[:3] not in _Y4M_PLANES:
        return unmarked
    width, height, (across, down) = int(stated[1]), int(stated[2]), _Y4M_PLANES[chroma[:3]]
    size = width * height * (1 + chroma.endswith(b"alpha"))
    size += 2 * -(-width // across) * -(-height // down) if across else 0
    size *= 2 if _Y4M_DEEP.search(chroma) else 1
    return frames(sum(1 for _ in _parts(stream, frame))) | unmarked


def read_mxf(stream: Stream) -> dict[str, Any]:
    def packet() -> tuple[bytes, int]:
        head = take(stream, 17, _PART)
        if not head.startswith(_MXF_KEY):
            raise MalformedError(f"is damaged: byte {stream.position - 17:,} does not begin an MXF packet")
        return head, head[16] if head[16] < 0x80 else int.from_bytes(take(stream, head[16] - 0x80, _PART))

    footers = sum(key[8:14] == _MXF_FOOTER for key in _parts(stream, packet))
    return {} if footers else {"uncertainty": "no MXF footer was found"}
