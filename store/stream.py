"""A forward-only view of one object's bytes."""

from collections.abc import Callable, Iterable, Iterator

CHUNK = 1 << 20


class Stream:
    """The bytes of one object, front to back, as they pass through its hash.

    There is no seeking, so whoever reads a stream sees the very bytes that were hashed, and a remote
    object needs no local copy. `size` is the object's length and `position` the bytes consumed so far.
    """

    def __init__(self, chunks: Iterable[bytes], size: int) -> None:
        self.size = size
        self.position = 0
        self._chunks = iter(chunks)
        self._buffer = b""
        self._start = 0
        self._watcher: Callable[[int, memoryview], None] = lambda offset, piece: None

    @classmethod
    def of(cls, data: bytes) -> "Stream":
        return cls((data,), len(data))

    def watch(self, watcher: Callable[[int, memoryview], None]) -> None:
        """Show it each piece from here on with its offset, even if skipped, in any order and thread."""
        self._watcher = watcher
        watcher(self.position, memoryview(self._buffer)[self._start :])

    def peek(self, count: int) -> bytes:
        """The next `count` bytes, or fewer at the end, without consuming them."""
        held = len(self._buffer) - self._start
        if held < count:
            parts = [self._buffer[self._start :]] if held else []
            while held < count and (chunk := next(self._chunks, None)) is not None:
                self._watcher(self.position + held, memoryview(chunk))
                parts.append(chunk)
                held += len(chunk)
            self._buffer, self._start = b"".join(parts), 0
        return self._buffer[self._start : self._start + count]

    def read(self, count: int) -> bytes:
        """The next `count` bytes, or fewer at the end."""
        data = self.peek(count)
        self._start += len(data)
        self.position += len(data)
        return data

    def skip(self, count: int) -> None:
        """Pass over `count` bytes, or all that are left. They are still hashed."""
        count = min(count, self.size - self.position)
        held = min(count, len(self._buffer) - self._start)
        self._start += held
        self.position += count
        if count > held:
            self._discard(count - held)

    def chunks(self) -> Iterator[bytes]:
        """All that is left, in pieces of at most `CHUNK` bytes."""
        while chunk := self.read(CHUNK):
            yield chunk

    def _discard(self, count: int) -> None:
        for chunk in self._chunks:
            self._watcher(self.position - count, memoryview(chunk))
            if len(chunk) >= count:
                self._buffer, self._start = chunk, count
                return
            count -= len(chunk)
