"""Runs of zeros in a file of a known format. A download that is allocated in full leaves them unfilled."""

from collections import Counter
from threading import Lock

from provenance.store import Stream

from .ends import ENDS_IN_ZEROS

BLOCK = 1 << 16
HAS_A_HOLE = "it has a long run of zeros, as a download in several parts leaves when it is stopped"

_ZEROS = bytes(BLOCK)
_TAIL = -1


class Zeros:
    """Watches a stream as it is hashed. Most blocks cost only a look at their first byte."""

    def __init__(self, stream: Stream, tail_bytes: int) -> None:
        self._stream, self._tail_bytes = stream, tail_bytes
        self._counted: Counter[int] = Counter()
        self._has_a_hole = False
        self._lock = Lock()
        stream.watch(self._see)

    def uncertainty(self) -> str | None:
        self._stream.skip(self._stream.size)
        if self._counted[_TAIL] == self._tail_bytes:
            return ENDS_IN_ZEROS
        return HAS_A_HOLE if self._has_a_hole else None

    def _see(self, offset: int, piece: memoryview) -> None:
        for start in range(-(offset % BLOCK), len(piece), BLOCK):
            if (start < 0 or not piece[start]) and not self._has_a_hole:
                self._count((offset + start) // BLOCK, piece[max(start, 0) : start + BLOCK])
        if tail := piece[max(self._stream.size - self._tail_bytes - offset, 0) :]:
            self._count(_TAIL, tail)

    def _count(self, block: int, part: memoryview) -> None:
        """A block may arrive in several pieces."""
        if _ZEROS.startswith(part):
            with self._lock:
                self._counted[block] += len(part)
                self._has_a_hole |= block != _TAIL and self._counted[block] == BLOCK
