"""TensorFlow's `saved_model.pb`: whether its graphs are there in full, and whether they need variables."""

import re
from typing import Any

from provenance.store import Stream

from .ends import surplus
from .reading import MalformedError, require, take
from .varints import varint

_GRAPH, _GRAPH_FIELD = "its TensorFlow graph", b"\x12"
# A graph begins with the definitions of the operations that it uses.
_OPERATIONS_BYTES = 1 << 18
_VARIABLE = re.compile(rb"\x0a(?:\x0bVarHandleOp|\x0aVariableV2|\x08Variable)[\x12\x1a]")
_MOST_GRAPHS = 1000


def read(stream: Stream) -> dict[str, Any]:
    has_variables = _VARIABLE.search(stream.peek(_OPERATIONS_BYTES))
    stream.skip(2)  # The version of the schema.
    for _ in range(_MOST_GRAPHS):
        if stream.peek(1) != _GRAPH_FIELD:
            break
        stream.skip(1)
        require(stream, size := _length(stream), _GRAPH)
        stream.skip(size)
    external = {"variables/variables.index": 0} if has_variables else {}
    return {"external": external, **surplus(stream.size, stream.position)}


def _length(stream: Stream) -> int:
    try:
        return varint(lambda count: take(stream, count, _GRAPH), most_bytes=5)
    except ValueError:
        raise MalformedError(f"is damaged: {_GRAPH} has no valid length") from None
