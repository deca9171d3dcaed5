"""Times the GGUF inspector against `gguf.GGUFReader` on a synthetic 150,000-token vocabulary."""

import tempfile
import time
from pathlib import Path

import gguf
import numpy as np

from provenance.artifacts import Request, inspect
from provenance.store import Stream

TOKENS = 150_000
TENSORS = 400
TARGET = 0.1


def write_model(path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list([f"token{number}" for number in range(TOKENS)])
    writer.add_token_types([1] * TOKENS)
    writer.add_token_merges([f"to ken{number}" for number in range(TOKENS)])
    writer.add_chat_template("{{ messages }}")
    for number in range(TENSORS):
        writer.add_tensor(f"blk.{number}.weight", np.zeros((8, 32), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.gguf")
        write_model(path)
        start = time.perf_counter()
        with path.open("rb") as file:
            found = inspect(Stream(iter(lambda: file.read(1 << 20), b""), path.stat().st_size), Request())
        ours = time.perf_counter() - start
        start = time.perf_counter()
        parameters = sum(tensor.n_elements for tensor in gguf.GGUFReader(path).tensors)
        theirs = time.perf_counter() - start
    print(f"prov {ours:.3f} s, gguf.GGUFReader {theirs:.1f} s, ratio {ours / theirs:.4f} (target {TARGET})")
    if found.facts.get("parameters") != parameters:
        raise SystemExit(f"The readers disagree: {found}")
    if ours > theirs * TARGET:
        raise SystemExit("The target was missed.")


if __name__ == "__main__":
    main()
