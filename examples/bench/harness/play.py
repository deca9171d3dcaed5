"""A synthetic harness. A fixed rule stands in for the model, and walks a corridor from each start."""

import gzip
import json
from pathlib import Path

spec = json.loads(Path("spec.json").read_text())
starts = json.loads(Path("reset-manifest.json").read_text())["starts"]

rows = [
    {"type": "episode", "start": start, "solved": spec["exit"] - start <= spec["max_steps"]}
    for start in starts
]
lines = "".join(json.dumps(row) + "\n" for row in rows)
Path("transcript.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))

events = [{"second": number / 2, "episode": number} for number in range(len(rows))]
Path("timeline.json").write_text(json.dumps({"events": events}, indent=2) + "\n")
