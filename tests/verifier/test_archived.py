"""Packing hides no fault that a folder would show."""

import gzip
import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import zstandard
from artifact_files import jsonl_bytes, mp4_bytes, raw_safetensors, tar_bytes, written
from model_folders import WEIGHTS, weights
from support import check, noise, write

from provenance.common import limits

PAGE = b"<!DOCTYPE html><title>Sign in</title>"
LINES = jsonl_bytes([{"n": 1}, {"n": 2}])


def zip_bytes(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


PACKERS = {
    "tar": tar_bytes,
    "zip": zip_bytes,
    "tgz": lambda members: gzip.compress(tar_bytes(members)),
    "tar.zst": lambda members: zstandard.compress(tar_bytes(members)),
}


def verdict_on(prov, run, role, name, content):
    prov("ingest", "--run", run, f"{role}={write(f'{run}/{name}', content)}")
    return prov.verdict(run)


@pytest.mark.parametrize("ending", PACKERS)
@pytest.mark.parametrize(
    ("role", "name", "whole", "broken", "problem"),
    [
        ("model", "model.safetensors", WEIGHTS, WEIGHTS[:-1], "is cut short: its tensor data"),
        ("model", "model.safetensors", WEIGHTS, PAGE, "is a web page"),
        ("model", "weights.bin", noise(999), bytes(999), "is all zeros"),
        ("video", "1.mp4", mp4_bytes(), mp4_bytes()[:-1], "is cut short"),
        ("transcript", "1.jsonl", LINES, LINES[:-3], "is cut short"),
        ("transcript", "1.traj", b'{"steps": [1, 2]}', b'{"steps": [1,', "is cut short"),
        (
            "model",
            "ranker.json",
            b'{"learner":{"attributes":[1]}}',
            b'{"learner":{"attributes":[1',
            "is cut short",
        ),
        ("transcript", "1.txt", b"user: hello", PAGE, "is a web page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_file_in_an_archive_is_inspected(prov, ending, role, name, whole, broken, problem):
    def packed(run, content):
        return verdict_on(prov, run, role, f"a.{ending}", PACKERS[ending]({"README.md": b"#", name: content}))

    assert packed("whole", whole)["qualified"]
    refusal = check(packed("broken", broken), f"{role}_is_whole")
    assert refusal["detail"].startswith(f"inside {role}, {name} {problem}") and refusal["newer"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [(WEIGHTS[:-1], "is cut short"), (mp4_bytes(), "is no model")],
    ids=["cut", "video"],
)
def test_the_file_in_a_compressed_file_is_inspected(prov, content, problem):
    assert verdict_on(prov, "whole", "model", "m.safetensors.gz", gzip.compress(WEIGHTS))["qualified"]
    broken = verdict_on(prov, "broken", "model", "m.safetensors.gz", gzip.compress(content))
    assert check(broken, "model_is_whole")["detail"].startswith(f"model, unpacked, {problem}")


@pytest.mark.parametrize("ending", ["tgz", "tar.zst"])
def test_a_large_compressed_tar_needs_its_shards(prov, monkeypatch, ending):
    monkeypatch.setattr(limits, "LISTED_ARCHIVE_BYTES", 99)
    first, second = "m-1-of-2.safetensors", "m-2-of-2.safetensors"
    whole = verdict_on(prov, "whole", "model", f"a.{ending}", PACKERS[ending](weights(first, second)))
    assert whole["notes"] == ["packed, so the content of the files inside was not checked in full: model"]
    short = verdict_on(prov, "short", "model", f"a.{ending}", PACKERS[ending](weights(first)))
    assert check(short, "every_shard_bound")["detail"] == f"model lacks {second}"


@pytest.mark.parametrize("ending", PACKERS)
@pytest.mark.parametrize(
    ("kept", "lost"),
    [
        ({"m.onnx": written("external.onnx")}, {"external.onnx_data": written("external.onnx_data")}),
        (
            {"model.safetensors.index.json": b'{"weight_map": {"a": "a.safetensors", "b": "b.safetensors"}}'}
            | weights("a.safetensors"),
            weights("b.safetensors"),
        ),
    ],
    ids=["graph", "index"],
)
def test_an_archive_needs_the_files_that_its_own_name(prov, ending, kept, lost):
    assert verdict_on(prov, "whole", "model", f"a.{ending}", PACKERS[ending](kept | lost))["qualified"]
    short = verdict_on(prov, "short", "model", f"a.{ending}", PACKERS[ending](kept))
    assert check(short, "every_shard_bound")["detail"].startswith(f"model lacks {next(iter(lost))}")


def test_compressed_text_is_held_to_the_name_inside(prov):
    verdict = verdict_on(prov, "r", "model", "m.gguf.gz", gzip.compress(b'{"layers": 2}'))
    assert (
        check(verdict, "model_is_whole")["detail"] == "model, unpacked, is named as GGUF, but is plain text"
    )


@pytest.mark.parametrize(
    ("broken", "problem"),
    [(gzip.compress(LINES)[:-9], "cannot be decompressed"), (gzip.compress(PAGE), "is a web page")],
    ids=["cut", "page"],
)
def test_a_compressed_member_is_inspected(prov, broken, problem):
    whole = tar_bytes({"1.jsonl.gz": gzip.compress(LINES)})
    assert verdict_on(prov, "whole", "transcript", "a.tar", whole)["qualified"]
    verdict = verdict_on(prov, "broken", "transcript", "a.tar", tar_bytes({"1.jsonl.gz": broken}))
    assert check(verdict, "transcript_is_whole")["detail"].startswith(
        f"inside transcript, 1.jsonl.gz {problem}"
    )


def test_a_zip_too_large_to_hold_is_inspected(prov, monkeypatch):
    monkeypatch.setattr(limits, "LISTED_ARCHIVE_BYTES", 99)
    verdict = verdict_on(prov, "r", "model", "a.zip", zip_bytes({"model.safetensors": WEIGHTS[:-1]}))
    assert check(verdict, "model_is_whole")["detail"].startswith(
        "inside model, model.safetensors is cut short"
    )


def test_a_tiny_shard_of_a_large_zip_counts_as_absent(prov, monkeypatch):
    monkeypatch.setattr(limits, "LISTED_ARCHIVE_BYTES", 99)
    monkeypatch.setattr(limits, "COPIED_ZIP_BYTES", 99)
    shards = weights("m-1-of-2.safetensors") | {"m-2-of-2.safetensors": b"Entry not found"}
    verdict = verdict_on(prov, "r", "model", "a.zip", zip_bytes(shards))
    assert check(verdict, "every_shard_bound")["detail"] == "model lacks m-2-of-2.safetensors"


def test_an_archive_in_a_folder_needs_the_files_that_its_own_name(prov):
    write("m/model.tar.gz", PACKERS["tgz"]({"m.onnx": written("external.onnx")}))
    prov("ingest", "--run", "r", "model=m")
    assert check(prov.verdict("r"), "every_shard_bound")["detail"].startswith(
        "model lacks external.onnx_data"
    )


def test_a_member_of_a_zip_must_match_its_checksum(prov):
    data = zip_bytes({"weights.bin": noise(9000)})
    verdict = verdict_on(prov, "r", "model", "a.zip", data[:4000] + bytes(99) + data[4099:])
    assert check(verdict, "model_is_whole")["detail"].startswith("inside model, weights.bin is damaged")


def test_a_zip_of_many_transcripts_is_inspected(prov):
    episodes = {f"{'long/' * 20}{number}.jsonl": LINES for number in range(1000)}
    verdict = verdict_on(prov, "r", "transcripts", "a.zip", zip_bytes(episodes | {"last.jsonl": LINES[:-3]}))
    assert check(verdict, "transcripts_is_whole")["detail"].startswith(
        "inside transcripts, last.jsonl is cut"
    )


def test_a_member_with_no_name_is_no_crash(prov):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("model.safetensors", WEIGHTS)
        archive.writestr("x", b"synthetic")
        archive.infolist()[1].filename = "\0"
    verdict = verdict_on(prov, "r", "model", "a.zip", file.getvalue())
    assert check(verdict, "model_is_whole")["detail"].startswith("inside model, . is damaged")


@pytest.mark.parametrize("options", [[], ["--sparse"], ["--sparse", "--format=pax"]], ids=str)
@pytest.mark.parametrize("folder", ["m", "long" * 30])
@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU tar")
def test_links_and_holes_in_a_tar_are_no_faults(prov, options, folder):
    size = 1 << 20
    header = raw_safetensors({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}, b"\1")
    os.truncate(write(f"{folder}/a/model.safetensors", header), len(header) - 1 + size)
    write(f"{folder}/a/settings", {"model_type": "a"})
    Path(folder, "a/config.json").symlink_to("settings")
    Path(folder, "b").mkdir()
    for name in ("model.safetensors", "settings"):
        Path(folder, "b", name).hardlink_to(Path(folder, "a", name))
    subprocess.run(["tar", "cf", "m.tar", *options, folder], check=True)
    prov("ingest", "--run", "r", "model=m.tar")
    assert prov.verdict("r")["qualified"]


def test_a_member_that_is_not_read_does_not_excuse_the_others(prov):
    def packed(weights):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr("model.safetensors", weights)
            archive.writestr("extra.safetensors", WEIGHTS, zipfile.ZIP_LZMA)
        return file.getvalue()

    assert verdict_on(prov, "whole", "model", "a.zip", packed(WEIGHTS))["qualified"]
    cut = verdict_on(prov, "cut", "model", "a.zip", packed(WEIGHTS[:-1]))
    assert check(cut, "model_is_whole")["detail"].startswith("inside model, model.safetensors is cut short")


def test_members_past_the_limit_of_parsing_are_judged_by_name(prov, monkeypatch):
    monkeypatch.setattr(limits, "NAMED_JSON_BYTES", 0)
    verdict = verdict_on(prov, "r", "transcript", "a.zip", zip_bytes({"1.jsonl": LINES * 99_999 + b"{"}))
    assert verdict["qualified"] and "was not checked in full" in verdict["notes"][0]


def test_a_projector_in_an_archive_is_no_model(prov):
    verdict = verdict_on(prov, "r", "model", "a.tar", tar_bytes({"mmproj-model.safetensors": WEIGHTS}))
    assert check(verdict, "model_is_whole")["detail"].startswith("model is an archive with no weights")
