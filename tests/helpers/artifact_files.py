"""Builders of small synthetic models, videos and pointers, as bytes."""

import hashlib
import io
import json
import struct
import tarfile
import zipfile
from pathlib import Path

from provenance.artifacts import Request
from provenance.formats.registry import inspect
from provenance.store import Stream

WRITTEN = Path(__file__).parents[1] / "artifacts" / "files"
TEMPLATE = "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}"


def inspected(data, *, text=True, keep=True, identities=(), chunk=None):
    chunks = [data[start : start + chunk] for start in range(0, len(data), chunk)] if chunk else [data]
    return inspect(Stream(chunks, len(data)), Request(text, keep, frozenset(identities)))


def written(name):
    """A file that the format's own tool wrote."""
    return (WRITTEN / name).read_bytes()


def zip_bytes(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tar_bytes(members, format=tarfile.PAX_FORMAT):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=format) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def gguf_string(text):
    return struct.pack("<Q", len(text.encode())) + text.encode()


def gguf_pair(key, value):
    """`value` is a string, a u32, a list of strings, or bytes that hold the type and the value."""
    if isinstance(value, str):
        value = struct.pack("<I", 8) + gguf_string(value)
    elif isinstance(value, int):
        value = struct.pack("<II", 4, value)
    elif isinstance(value, list):
        value = struct.pack("<IIQ", 9, 8, len(value)) + b"".join(map(gguf_string, value))
    return gguf_string(key) + value


def raw_gguf(pairs=(), tensors=(), data=b""):
    """`pairs` are (key, value) and `tensors` are (name, shape, ggml type, offset). Nothing is checked."""
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(pairs))
    header += b"".join(gguf_pair(key, value) for key, value in pairs)
    for name, shape, kind, offset in tensors:
        header += gguf_string(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, offset)
    return header + bytes(-len(header) % 32) + data


def gguf_bytes(name="synthetic", *, architecture="llama", template=TEMPLATE, shard=None, tensors=2):
    """A whole F32 model with 64 weights in each tensor.

    `shard` is (number from 1, count), for shards that all have as many tensors. As in real models, only
    the first shard has the metadata.
    """
    number, count = shard or (1, 1)
    pairs = []
    if number == 1:
        pairs += [("general.architecture", architecture), ("general.name", name), ("general.file_type", 0)]
        pairs += [("tokenizer.ggml.tokens", ["<s>", "</s>", "é"])]
        pairs += [("tokenizer.chat_template", template)] if template is not None else []
    if shard:
        pairs += [
            ("split.no", struct.pack("<IH", 2, number - 1)),
            ("split.count", struct.pack("<IH", 2, count)),
            ("split.tensors.count", struct.pack("<Ii", 5, count * tensors)),
        ]
    listed = [(f"blk.{(number - 1) * tensors + i}.weight", (32, 2), 0, 256 * i) for i in range(tensors)]
    return raw_gguf(pairs, listed, hashlib.shake_128(name.encode()).digest(256 * tensors))


def raw_safetensors(header, data=b""):
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text + data


def safetensors_bytes(name="synthetic"):
    """A whole file with 40 weights, most of them F16."""
    header = {
        "__metadata__": {"name": name},
        "weight": {"dtype": "F16", "shape": [4, 8], "data_offsets": [0, 64]},
        "bias": {"dtype": "F32", "shape": [8], "data_offsets": [64, 96]},
    }
    return raw_safetensors(header, bytes(range(96)))


def box(kind, *parts):
    body = b"".join(parts)
    return struct.pack(">I4s", 8 + len(body), kind.encode()) + body


def mp4_bytes(*, seconds=2, frames=20, width=64, height=48, faststart=True):
    """An MP4 with a sound index of 16-byte frames. The frames are not pictures, so it does not play."""
    clock = struct.pack(">12xII", 1000, round(seconds * 1000))
    ftyp, mdat = box("ftyp", b"isom\0\0\2\0isommp41"), box("mdat", b"synthetic frame." * frames)

    def moov(offset):
        tables = box(
            "stbl",
            box("stsd", struct.pack(">4xI", 1), box("avc1", struct.pack(">24xHH50x", width, height))),
            box("stsc", struct.pack(">4xIIII", 1, 1, frames, 1)),
            box("stsz", struct.pack(f">8xI{frames}I", frames, *[16] * frames)),
            box("stco", struct.pack(">4xII", 1, offset)),
        )
        handler = box("hdlr", bytes(8), b"vide", bytes(13))
        media = box("mdia", box("mdhd", clock, bytes(4)), handler, box("minf", tables))
        header = box("tkhd", struct.pack(">12xI60xII", 1, width << 16, height << 16))
        return box("moov", box("mvhd", clock, bytes(80)), box("trak", header, media))

    if faststart:
        return ftyp + moov(len(ftyp + moov(0)) + 8) + mdat
    return ftyp + mdat + moov(len(ftyp) + 8)


def lfs_pointer(content=b"synthetic"):
    digest = hashlib.sha256(content).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(content)}\n".encode()


def jsonl_bytes(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()
