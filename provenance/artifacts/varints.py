"""The integers of protobuf, Thrift and LevelDB: seven bits to a byte, the lowest first."""

from collections.abc import Callable


def varint(read: Callable[[int], bytes], most_bytes: int = 10) -> int:
    """Raises ValueError if it is longer, and IndexError if `read` has no more."""
    value = 0
    for shift in range(0, 7 * most_bytes, 7):
        byte = read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError
