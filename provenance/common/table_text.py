"""The text in the columns of a Parquet or Arrow file. It needs pyarrow, which is optional."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from . import limits

_ROWS_AT_A_TIME = 256
_OPENING = 1024


def text_in(file: IO[bytes]) -> Iterator[bytes]:
    """Raises ValueError for a file that cannot be read to its end."""
    dictionaries: dict[str, Any] = {}
    try:
        for batch in _batches(file):
            # Arrow trusts a file's offsets, and would read past its memory.
            batch.validate(full=True)
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                yield from _text_of(name, column, dictionaries)
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"the table cannot be read ({str(error).strip()})") from None


def _batches(file: IO[bytes]) -> Any:
    file.seek(0)
    magic = file.read(4)
    file.seek(0)
    if magic == b"PAR1":
        return pyarrow.parquet.ParquetFile(file).iter_batches(_ROWS_AT_A_TIME, use_threads=False)
    if magic == b"ARRO":
        reader = pyarrow.ipc.open_file(file)
        return map(reader.get_batch, range(reader.num_record_batches))
    # Plain numbers can begin as a stream does.
    with suppress(pyarrow.ArrowException, OSError):
        return pyarrow.ipc.open_stream(file)
    return ()


def _text_of(name: str, array: Any, dictionaries: dict[str, Any]) -> Iterator[bytes]:
    """Each value follows the name of its field, as it would in JSON."""
    if isinstance(array, pyarrow.StructArray):
        for field, values in zip(array.type, array.flatten(), strict=True):
            yield from _text_of(field.name, values, dictionaries)
    elif isinstance(array, pyarrow.UnionArray):
        for number in range(array.type.num_fields):
            yield from _text_of(name, array.field(number), dictionaries)
    elif isinstance(array, pyarrow.DictionaryArray):
        # Every batch has the whole dictionary, with values that no row uses.
        if name not in dictionaries or not dictionaries[name].equals(array.dictionary):
            dictionaries[name] = array.dictionary
            yield from _text_of(name, array.dictionary, {})
    elif isinstance(array, pyarrow.MapArray) and _is_text(array.keys) and _is_text(array.items):
        yield from map(_line, array.keys.to_pylist(), array.items.to_pylist())
    elif inner := [part for part in ("storage", "values") if hasattr(array, part)]:
        yield from _text_of(name, getattr(array, inner[0]), dictionaries)
    elif _is_text(array):
        for start in range(0, len(array), _ROWS_AT_A_TIME):
            values = dict.fromkeys(array[start : start + _ROWS_AT_A_TIME].to_pylist())
            yield from (_line(name, value) for value in values)


def _is_text(array: Any) -> bool:
    return str(array.type).removeprefix("large_").removeprefix("fixed_size_").startswith(("string", "binary"))


def _line(name: object, value: str | bytes | None) -> bytes:
    content = value if isinstance(value, bytes) else str(value).encode()
    # Pictures and sound are long, and begin with zeros among their settings.
    is_binary = isinstance(value, bytes) and b"\0" in value[:_OPENING]
    return f"\n{name}: ".encode() + (content[: limits.KEY_SEARCH_BINARY_BYTES] if is_binary else content)
