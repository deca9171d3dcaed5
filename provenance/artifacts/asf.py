"""ASF (WMV): whether it is as long as its header says, and whether its video stream has frames."""

import io
import re
import struct
from collections.abc import Iterator
from typing import Any

from provenance.common import limits
from provenance.store import Stream

from .ends import ENDS_IN_ZEROS, ends_in_zeros, surplus
from .reading import TOO_MANY_PARTS, cut_short
from .video import MOVING, frames

_HEADER_BYTES, _DATA_HEADER_BYTES, _PACKET_BYTES = 1 << 22, 50, range(16, 1 << 20)
_FILE_PROPERTIES, _BROADCAST = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365"), 1
_PROPERTIES = struct.Struct("<24xQ8xQ24xII")
_VIDEO_STREAM = re.compile(
    re.escape(bytes.fromhex("c0ef19bc4d5bcf11a8fd00805f5c442b")) + b".{32}(.)", re.DOTALL
)


def read(stream: Stream) -> dict[str, Any]:
    opening = stream.peek(_HEADER_BYTES)
    videos = {flags[0] & 0x7F for flags in _VIDEO_STREAM.findall(opening)}
    properties = opening.partition(_FILE_PROPERTIES)[2][: _PROPERTIES.size]
    size, packets, flags, packet_bytes = _PROPERTIES.unpack(properties.ljust(_PROPERTIES.size, b"\0"))
    start = int.from_bytes(opening[16:24], "little") + _DATA_HEADER_BYTES
    # Its writer never came back to state the size, so no index follows the packets.
    if not (size or flags & _BROADCAST) and packet_bytes and (short := (start - stream.size) % packet_bytes):
        raise cut_short("its last ASF packet", stream.size + short, stream.size)
    if flags & _BROADCAST or not size or packet_bytes not in _PACKET_BYTES:
        doubt = "it does not state its length, and its frames were not counted"
        return frames(MOVING if videos else 0) | {"uncertainty": doubt}
    if stream.size < size:
        raise cut_short("its ASF data", size, stream.size)
    stream.skip(min(start, size))
    seen: set[tuple[int, int]] = set()
    for count in range(min(packets, size // packet_bytes)):
        if not videos or len(seen) >= MOVING:
            break
        if count > limits.CONTAINER_PARTS // 64:  # A packet holds up to that many parts.
            return {"uncertainty": TOO_MANY_PARTS}
        if not any(packet := stream.read(packet_bytes)):
            return {"uncertainty": ENDS_IN_ZEROS}
        seen |= {part for part in _parts(io.BytesIO(packet)) if part[0] in videos}
    # A packet is padded with zeros, so it takes a whole one.
    if ends_in_zeros(stream, size, packet_bytes):
        return frames(len(seen)) | {"uncertainty": ENDS_IN_ZEROS}
    return frames(len(seen)) | surplus(stream.size, size)


def _parts(packet: io.BytesIO) -> Iterator[tuple[int, int]]:
    """The stream and the frame that each part of a packet belongs to."""

    def number(width: int = 1) -> int:
        return int.from_bytes(packet.read((0, 1, 2, 4)[width & 3]), "little")

    if (layout := number()) & 0x80:
        packet.read(layout & 0x0F)  # Error correction.
        layout = number()
    widths = number()
    for width in (layout >> 5, layout >> 1, layout >> 3, 3, 2):  # Length, sequence, padding and two times.
        number(width)
    several = number() if layout & 1 else 1
    for _ in range(several & 0x3F):
        yield number() & 0x7F, number(widths >> 4)
        number(widths >> 2)
        packet.read(number(widths))
        packet.read(number(several >> 6))
