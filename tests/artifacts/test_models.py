"""GGUF, safetensors and pointers, against files that the formats' own libraries wrote."""

import hashlib
import struct

import gguf
import numpy as np
import pytest
import safetensors.numpy
from artifact_files import gguf_bytes, inspected, lfs_pointer, raw_gguf, raw_safetensors, safetensors_bytes
from support import PROJECT, sha

from provenance.artifacts import ggml_types, summarise

EXAMPLES = PROJECT / "examples" / "bench"


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.parametrize("name", ["F32", "F16", "BF16", "Q4_0", "Q8_0", "Q4_K", "Q6_K", "IQ2_XXS", "MXFP4"])
def test_gguf_agrees_with_the_gguf_package(tmp_path, name):
    kind = gguf.GGMLQuantizationType[name]
    block_weights, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    path = tmp_path / "model.gguf"
    writer = gguf.GGUFWriter(path, "qwen3")
    writer.add_name("Éclair")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    writer.add_token_list([f"token {number}" * (number % 40 + 1) for number in range(300)])
    writer.add_token_scores([0.5] * 300)
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_chat_template([{"name": "default", "template": "é"}, {"name": "tool_use", "template": "t"}])
    writer.add_tensor("norm", np.ones(3, np.float32))
    writer.add_tensor("big", np.zeros((32, 256 // block_weights * block_bytes), np.uint8), raw_dtype=kind)
    finish(writer)
    tensors, data = gguf.GGUFReader(path).tensors, path.read_bytes()

    found = inspected(data, chunk=1000)

    assert (found.format, found.problem) == ("gguf", None)
    assert found.facts == {
        "architecture": "qwen3",
        "name": "Éclair",
        "quantisation": "Q4_K_M",
        "parameters": sum(tensor.n_elements for tensor in tensors),
        "tensors": len(tensors),
        "unmeasured": 0,
        "type": None,
        "projector": False,
        "templates": {"default": sha256("é"), "tool_use": sha256("t")},
        "shard": None,
    }
    assert summarise(found) == "GGUF qwen3, Q4_K_M, 8.2K parameters"
    assert inspected(data[:-1]).problem == (
        f"is cut short: its tensor data needs {len(data):,} bytes and the file has {len(data) - 1:,}"
    )


def test_block_sizes_are_those_of_the_gguf_package():
    agreed = {kind: block for kind, block in ggml_types.BLOCKS.items() if kind not in ggml_types.DISPUTED}
    assert agreed.items() <= gguf.GGML_QUANT_SIZES.items()


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_gguf_shards(tmp_path, small_first_shard):
    writer = gguf.GGUFWriter(
        tmp_path / "model.gguf", "llama", split_max_tensors=2, small_first_shard=small_first_shard
    )
    for number in range(5):
        writer.add_tensor(f"t{number}", np.ones(10, np.float32))
    finish(writer)
    shards = [inspected(path.read_bytes()) for path in sorted(tmp_path.iterdir())]
    count = 3 + small_first_shard
    assert [shard.facts["shard"] for shard in shards] == [
        {"number": number + 1, "count": count, "tensors": 5} for number in range(count)
    ]
    assert sum(shard.facts["parameters"] for shard in shards) == 50
    assert summarise(shards[-1]) == f"GGUF, 10 parameters, shard {count} of {count}"


def test_big_endian_projector_with_its_own_alignment(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "p.gguf", "clip", endianess=gguf.GGUFEndian.BIG)
    writer.add_custom_alignment(256)
    writer.add_token_list(["a", "b"])
    writer.add_tensor("t", np.ones(64, np.float32))
    finish(writer)
    data = (tmp_path / "p.gguf").read_bytes()
    assert summarise(inspected(data)) == "GGUF clip, projector, 64 parameters"
    assert inspected(data[:-1]).problem.startswith("is cut short")


def test_the_example_model_embeds_the_example_template():
    found = inspected((EXAMPLES / "model.gguf").read_bytes())
    assert found.facts["templates"] == {"default": sha256((EXAMPLES / "template.jinja").read_text())}


@pytest.mark.parametrize(
    ("data", "format", "signature"),
    [(gguf_bytes(), "gguf", 4), (safetensors_bytes(), "safetensors", 9)],
    ids=["gguf", "safetensors"],
)
def test_every_cut_after_the_signature_is_refused(data, format, signature):
    assert inspected(data).problem is None
    for length in range(signature, len(data)):
        found = inspected(data[:length])
        assert found.format == format
        assert found.problem.startswith("is cut short"), length


def test_last_tensor_is_padded_in_full_or_not_at_all():
    whole = [
        size for size in range(33) if not inspected(raw_gguf([], [("t", [3], 0, 0)], bytes(size))).problem
    ]
    assert whole == [12, 32]


def test_unknown_types_are_kept_and_held_to_a_floor():
    data = raw_gguf([("general.file_type", 99)], [("t", [256], 200, 0)], bytes(32))
    assert summarise(inspected(data)) == "GGUF, type 99, 256 parameters, 1 tensor of unknown type"
    assert inspected(data[:-1]).problem.startswith("is cut short")


def test_a_merged_model_is_no_shard():
    assert inspected(raw_gguf([("split.no", 0), ("split.count", 0)])).facts["shard"] is None


def test_a_summary_is_one_printable_line():
    assert summarise(inspected(gguf_bytes(architecture="a\n\x1b"))) == "GGUF a??, F32, 128 parameters"


BAD_GGUF = {
    "tensors, and the limit is": b"GGUF" + struct.pack("<IQQ", 3, 2**62, 0),
    "metadata keys, and the limit is": b"GGUF" + struct.pack("<IQQ", 3, 0, 2**62),
    "bytes for a key": b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 2**62),
    "is GGUF version 1": b"GGUF" + struct.pack("<IQQ", 1, 0, 0),
    "lengths add up to more than 256 MiB": raw_gguf([("k", struct.pack("<IIQ", 9, 4, 2**62))]),
    "more than 5,000,000 strings": raw_gguf([("k", struct.pack("<IIQ", 9, 8, 2**62))]),
    "arrays inside arrays": raw_gguf([("k", struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 2000)]),
    "77 is not a value type": raw_gguf([("k", struct.pack("<I", 77))]),
    "the key 'k' occurs twice": raw_gguf([("k", 1), ("k", 2)]),
    "'general.name' is not a string": raw_gguf([("general.name", 1)]),
    "'split.no' is not an integer": raw_gguf([("split.no", "one")]),
    "two default chat": raw_gguf(
        [("tokenizer.chat_template", "a"), ("tokenizer.chat_template.default", "b")]
    ),
    "is not a power of two": raw_gguf([("general.alignment", 0)]),
    "split.no is 2 and split.count is 2": gguf_bytes(shard=(3, 2)),
    "impossible shape": raw_gguf([], [("t", [2**40, 2**40], 0, 0)]),
    "not whole blocks of 32": raw_gguf([], [("t", [33], 8, 0)], bytes(64)),
    "'t' is listed twice": raw_gguf([], [("t", [8], 0, 0), ("t", [8], 0, 32)], bytes(64)),
    "'b' overlaps another": raw_gguf([], [("a", [16], 0, 0), ("b", [8], 0, 32)], bytes(64)),
}


@pytest.mark.parametrize("fault", BAD_GGUF)
def test_malformed_gguf(fault):
    assert fault in inspected(BAD_GGUF[fault]).problem


def test_safetensors_agrees_with_the_safetensors_package():
    tensors = {"a": np.ones((30, 7), np.float16), "b": np.ones(5, np.float64), "scalar": np.ones((), np.int8)}
    tensors |= {"none": np.ones((0, 4), np.float32), "mask": np.ones(3, bool)}
    data = safetensors.numpy.save(tensors, {"modelspec.title": "Éclair", "modelspec.architecture": "lora"})
    found = inspected(data, chunk=7)
    assert found.facts == {
        "architecture": "lora",
        "name": "Éclair",
        "quantisation": "F16",
        "parameters": sum(tensor.size for tensor in safetensors.numpy.load(data).values()),
        "tensors": 5,
        "names": sha(b'["a", "b", "mask", "none", "scalar"]'),
    }
    assert summarise(found) == "safetensors lora, F16, 219 parameters"


def one_tensor(**changes):
    return raw_safetensors({"t": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | changes}, bytes(8))


BAD_SAFETENSORS = {
    "has 3 bytes after its last tensor": one_tensor() + bytes(3),
    "disagree with its shape": one_tensor(shape=[3]),
    "does not begin where": one_tensor(shape=[1], data_offsets=[4, 8]),
    "lacks a valid dtype, shape": one_tensor(shape=[-1, -2]),
    "and the limit is": b"\xff" * 8 + one_tensor()[8:],
    "the key 'shape' occurs twice": one_tensor().replace(b"dtype", b"shape"),
    "__metadata__ is not an object": raw_safetensors({"__metadata__": 1}),
}


@pytest.mark.parametrize("fault", BAD_SAFETENSORS)
def test_safetensors_that_its_own_package_also_refuses(fault):
    assert inspected(one_tensor()).problem is None
    assert fault in inspected(BAD_SAFETENSORS[fault]).problem
    with pytest.raises(safetensors.SafetensorError):
        safetensors.numpy.load(BAD_SAFETENSORS[fault])


@pytest.mark.parametrize(
    ("data", "command"),
    [
        (lfs_pointer(), "git lfs pull"),
        (b"\xef\xbb\xbf" + lfs_pointer().replace(b"\n", b"\r\n"), "git lfs pull"),
        (f"/annex/objects/SHA256E-s9--{sha256('synthetic')}.gguf\n".encode(), "git annex get"),
        (f"../../.git/annex/objects/Xk/9v/SHA256E-s9--{sha256('synthetic')}".encode(), "git annex get"),
    ],
)
def test_pointers(data, command):
    found = inspected(data, text=False)
    assert found.format == "pointer"
    assert f"`{command}`" in found.problem
    assert (found.facts["target_sha256"], found.facts["target_size"]) == (sha256("synthetic"), 9)


@pytest.mark.parametrize("data", [b"GGUF is a format", b'weights:{"a": 1}', b"see " + lfs_pointer()])
def test_text_about_a_format_is_not_that_format(data):
    found = inspected(data)
    assert (found.format, found.problem) == ("other", None)
