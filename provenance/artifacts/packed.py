"""Compressed files: a glance at what they hold, and unpacking them for the reader of text."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from provenance.common import limits
from provenance.common.compression import CompressionError, gunzip, unbzip2, unxz, unzstd
from provenance.store import Stream

from . import signatures, stand_ins
from .archives import EMPTY_PICKLE
from .budget import Budget
from .inspection import Inspection
from .reading import MalformedError

_UNPACKERS: dict[str, Callable[[Iterable[bytes]], Iterator[bytes]]]
_UNPACKERS = {"gzip": gunzip, "zstd": unzstd, "xz": unxz, "bzip2": unbzip2}

_FILLER_SAMPLE, _FILLER_ALPHABET = 512, 8
_PAGE_BYTES = 1 << 16
# Small, so that the budget knows closely how much of the file has been used.
_COMPRESSED_CHUNK = 1 << 14
# bzip2 gives nothing before the end of its first block.
_FIRST_BLOCK_BYTES = limits.MIB


class TooLargeError(Exception):
    """The content is past the limits of a glance."""


def glance(stream: Stream, compression: str) -> Inspection:
    """Whether it holds a known format, nothing, or a stand-in. Consumes nothing."""
    # The file's own inspector reports what is wrong with it.
    with suppress(CompressionError, TooLargeError):
        head = Stream(_bounded(compression, stream.peek(_FIRST_BLOCK_BYTES)), sys.maxsize).peek(_PAGE_BYTES)
        if not head or EMPTY_PICKLE.fullmatch(head):
            return Inspection("other", members=())
        if head == bytes(len(head)):
            return Inspection("other", looks_like=stand_ins.ZEROS if _is_zeros(stream, compression) else None)
        if name := signatures.format_of(head):
            return Inspection(name)
        return Inspection("other", looks_like=stand_ins.resemblance(head, is_whole=len(head) < _PAGE_BYTES))
    return Inspection("other")


def _is_zeros(stream: Stream, compression: str) -> bool:
    """No model, video or transcript begins with more zeros than a glance unpacks."""
    content = Stream(_bounded(compression, stream.peek(limits.LISTED_ARCHIVE_BYTES)), sys.maxsize)
    try:
        return stand_ins.is_all_zeros(content)
    except TooLargeError:
        return True


def small_content(stream: Stream, compression: str) -> Stream:
    """Consumes nothing. It is unpacked once to learn its size, so that it need not be held."""
    if stream.size > limits.LISTED_ARCHIVE_BYTES:
        raise TooLargeError
    packed = stream.peek(stream.size)
    return Stream(_bounded(compression, packed), sum(map(len, _bounded(compression, packed))))


def large_content(stream: Stream, compression: str) -> Stream:
    """Consumes the stream, and does not know its own size. A bomb raises TooLargeError."""

    def pieces() -> Iterator[bytes]:
        budget = Budget(stream)
        try:
            yield from _unless_filler(stream, budget.meter(unpacked(stream, compression)), budget)
        except MalformedError as error:
            # An inspector would take this for a fault of the member that it is reading.
            raise TooLargeError(str(error)) from None

    return Stream(pieces(), sys.maxsize)


def unpacked(stream: Stream, compression: str) -> Iterator[bytes]:
    return _UNPACKERS[compression](iter(lambda: stream.read(_COMPRESSED_CHUNK), b""))


def check_rest(stream: Stream, compression: str, content: Iterator[bytes], budget: Budget) -> None:
    """Unpacking a large xz or bzip2 only to find its end would take many times as long as hashing it."""
    if compression not in ("xz", "bzip2") or stream.size - stream.position <= limits.MIB:
        deque(_unless_filler(stream, content, budget), maxlen=0)
        return
    try:
        signatures.FILE_TYPES[compression].read(stream)
    except MalformedError as error:
        raise CompressionError(f"it {error}") from None


def _unless_filler(stream: Stream, content: Iterator[bytes], budget: Budget) -> Iterator[bytes]:
    """Content that is not JSON is read to its end, unless it is only the same few bytes over and over."""
    filler = 0
    for piece in content:
        if len(set(piece[:_FILLER_SAMPLE])) < _FILLER_ALPHABET:
            filler += len(piece)
            if filler > limits.FILLER_BYTES + limits.FILLER_RATIO * stream.position:
                raise budget.bomb(f"{filler:,} bytes of filler")
        yield piece


def _bounded(compression: str, packed: bytes) -> Iterator[bytes]:
    size = 0
    for piece in _UNPACKERS[compression]([packed]):
        size += len(piece)
        if size > limits.LISTED_UNPACKED_BYTES:
            raise TooLargeError
        yield piece
