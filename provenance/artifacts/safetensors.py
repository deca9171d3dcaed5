"""safetensors files: the header, and whether the data is exactly what it lists."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeGuard

from provenance.common import limits
from provenance.store import Stream

from .layers import layers
from .reading import MalformedError, cut_short, quoted, require, take

_HEADER = "its safetensors header"
_MOST_DIMENSIONS = 64
_BITS = {
    dtype: bits
    for bits, dtypes in {
        4: "F4",
        6: "F6_E2M3 F6_E3M2",
        8: "BOOL U8 I8 F8_E5M2 F8_E4M3 F8_E8M0 F8_E4M3FNUZ F8_E5M2FNUZ",
        16: "U16 I16 F16 BF16",
        32: "U32 I32 F32",
        64: "U64 I64 F64 C64",
    }.items()
    for dtype in dtypes.split()
}


def read(stream: Stream) -> dict[str, Any]:
    tensors = _header(stream)
    metadata = tensors.pop("__metadata__", None) or {}
    if not isinstance(metadata, dict):
        raise _malformed("__metadata__ is not an object")
    weights: Counter[str] = Counter()
    spans = []
    for name, entry in tensors.items():
        dtype, count, begin, end = _tensor(name, entry)
        weights[dtype] += count
        spans.append((begin, end, name))
    _check_data(stream, spans)
    return {
        "architecture": _label(metadata, "architecture"),
        "name": _label(metadata, "name") or _label(metadata, "title"),
        "quantisation": weights.most_common(1)[0][0] if weights else None,
        "parameters": weights.total(),
        "tensors": len(tensors),
        "names": names_digest(tensors),
        **layers(tensors),
    }


def names_digest(tensors: Iterable[str]) -> str:
    """Enough to compare a shard with its index, without holding every name."""
    return hashlib.sha256(json.dumps(sorted(tensors)).encode()).hexdigest()


def _malformed(fault: str) -> MalformedError:
    return MalformedError(f"has a malformed safetensors header: {fault}")


def _header(stream: Stream) -> dict[str, Any]:
    from .json import held as json_held

    length = int.from_bytes(take(stream, 8, _HEADER), "little")
    if length > limits.SAFETENSORS_HEADER_BYTES:
        raise _malformed(
            f"it declares {length:,} bytes, and the limit is {limits.SAFETENSORS_HEADER_BYTES:,}"
        )
    require(stream, length, _HEADER)
    data = take(stream, length, _HEADER)
    try:
        if json_held.count_values(data) > limits.SAFETENSORS_HEADER_VALUES:
            raise _malformed(f"it has more than {limits.SAFETENSORS_HEADER_VALUES:,} values")
        header: dict[str, Any] = json_held.parse(data)
    except json_held.JsonError as error:
        raise _malformed(error.fault) from None
    return header


def _are_sizes(value: object) -> TypeGuard[list[int]]:
    return (
        isinstance(value, list)
        and len(value) <= _MOST_DIMENSIONS
        and all(type(size) is int and 0 <= size < 1 << 63 for size in value)
    )


def _tensor(name: str, entry: object) -> tuple[str, int, int, int]:
    """A tensor's dtype, weights and offsets."""
    fields = entry if isinstance(entry, dict) else {}
    dtype, shape, offsets = fields.get("dtype"), fields.get("shape"), fields.get("data_offsets")
    if not (isinstance(dtype, str) and _are_sizes(shape) and _are_sizes(offsets) and len(offsets) == 2):
        raise _malformed(f"tensor {quoted(name)} lacks a valid dtype, shape or data_offsets")
    weights, (begin, end) = math.prod(shape), offsets
    bits = (end - begin) * 8
    # A dtype newer than our table still needs a bit for each weight.
    if bits != weights * _BITS[dtype] if dtype in _BITS else bits < weights:
        raise _malformed(f"the offsets of tensor {quoted(name)} disagree with its shape")
    return dtype[: limits.NAME_CHARACTERS], weights, begin, end


def _check_data(stream: Stream, spans: list[tuple[int, int, str]]) -> None:
    covered = 0
    for begin, end, name in sorted(spans):
        if begin != covered:
            raise _malformed(f"tensor {quoted(name)} does not begin where the one before it ends")
        covered = end
    size = stream.position + covered
    if stream.size < size:
        raise cut_short("its tensor data", size, stream.size)
    if stream.size > size:
        raise MalformedError(f"has {stream.size - size:,} bytes after its last tensor")


def _label(metadata: dict[str, Any], key: str) -> str | None:
    for prefix in ("", "general.", "modelspec."):
        if isinstance(value := metadata.get(prefix + key), str):
            return value[: limits.NAME_CHARACTERS]
    return None
