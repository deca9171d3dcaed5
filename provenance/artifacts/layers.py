"""Which of a model's numbered layers a file has tensors of. Nothing else gives a renamed shard away."""

import re
from collections.abc import Iterable
from typing import Any

_LAYER = re.compile(r"(?:^|\.)(?:layers?|blocks?|h)\.(\d{1,4})\.")


def layers(names: Iterable[str]) -> dict[str, Any]:
    numbers = {int(found[1]) for found in map(_LAYER.search, names) if found}
    return {"layers": {"count": len(numbers), "first": min(numbers)}} if numbers else {}
