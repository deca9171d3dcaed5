"""A compressed tar gets the verdict of the plain one."""

import bz2
import gzip
import json
import lzma
import subprocess

import pytest
import zstandard
from artifact_files import inspected, jsonl_bytes, safetensors_bytes, tar_bytes
from support import check, noise, write

from provenance.artifacts import Request, inspect, summarise
from provenance.common import limits
from provenance.store import Stream

PACKERS = {"gz": gzip.compress, "zst": zstandard.compress, "xz": lzma.compress, "bz2": bz2.compress}
TURNS = jsonl_bytes({"type": "turn", "i": i} for i in range(4000))
MODEL = tar_bytes({"m/model.safetensors": safetensors_bytes(), "m/weights.bin": noise(70_000)})
PACKED = "packed, so the content of the files inside was not checked in full: {}"
CUT = "{} is cut short: a tar member needs 71,536 bytes and the file has 30,000"
NO_END = "model is cut short: its next tar header or end mark needs 1,536 bytes and the file has 1,024"
ZEROS = "cannot tell whether model is whole: its data ends in zeros, as a download does that was allocated"


def outcome(prov, role, name, content):
    """Why it is refused, or else its notes."""
    prov("ingest", "--run", run := name.replace(".", "-"), f"{role}={write(name, content)}")
    verdict = prov.verdict(run)
    return verdict["notes"] if verdict["qualified"] else check(verdict, f"{role}_is_whole")["detail"]


@pytest.mark.parametrize(
    ("role", "tar", "expected"),
    [
        ("transcript", tar_bytes({"t.jsonl": TURNS}), [PACKED.format("transcript")]),
        ("transcript", tar_bytes({"t.jsonl": jsonl_bytes([{"n": 1}] * 9)}), [PACKED.format("transcript")]),
        (
            "transcript",
            tar_bytes({"config.json": b"{}"}),
            "transcript is an archive with no transcript, only",
        ),
        ("model", MODEL, [PACKED.format("model")]),
        (
            "model",
            MODEL[:30_000].ljust(200_000, b"\0"),
            [f"{ZEROS} and not finished", PACKED.format("model")],
        ),
    ],
    ids=["long transcript", "short transcript", "configuration", "model", "allocated"],
)
def test_a_whole_tar_is_judged_alike(prov, role, tar, expected):
    plain = outcome(prov, role, "a.tar", tar)
    assert plain[: len(expected)] == expected
    for ending, pack in PACKERS.items():
        assert outcome(prov, role, f"a.tar.{ending}", pack(tar)) == plain


@pytest.mark.parametrize(
    ("role", "end", "problem"), [("model", 30_000, CUT), ("transcript", 30_000, CUT), ("model", 1024, NO_END)]
)
def test_a_cut_tar_in_a_whole_stream_is_refused(prov, role, end, problem):
    assert outcome(prov, role, "a.tar", MODEL[:end]) == problem.format(role)
    for ending, pack in PACKERS.items():
        found = outcome(prov, role, f"a.tar.{ending}", pack(MODEL[:end]))
        assert found == f"{problem.format(role)} when unpacked"


@pytest.mark.parametrize("ending", PACKERS)
def test_the_problem_is_newer_and_the_same_however_closely_it_is_read(ending):
    data = PACKERS[ending](MODEL[:30_000])
    for request in (Request(inflate=True), Request(text=True), Request(text=True, inflate=True)):
        found = inspect(Stream.of(data), request)
        assert (f"it {found.problem}", found.is_newer) == (f"{CUT.format('it')} when unpacked", True)


def test_damage_that_an_xz_footer_does_not_show_is_seen_in_a_tar():
    data = bytearray(lzma.compress(tar_bytes({"w": noise(2 << 20)}), preset=0))
    data[-1000] ^= 1
    assert inspected(bytes(data), text=False).problem.startswith(
        "cannot be decompressed: the xz stream is dam"
    )


@pytest.mark.parametrize("limit", ["LISTED_ARCHIVE_BYTES", "LISTED_UNPACKED_BYTES"])
@pytest.mark.parametrize("role", ["model", "transcript"])
def test_a_tar_past_the_limits_is_doubted(prov, monkeypatch, limit, role):
    monkeypatch.setattr(limits, limit, 2 << 20)
    data = zstandard.compress(tar_bytes({"w": noise(3 << 20)})[: 5 << 19])
    assert outcome(prov, role, "large.tar.zst", data) == f"{role} holds a tar that is cut short or damaged"
    slow = lzma.compress(tar_bytes({"w": noise(3 << 20)})[: 5 << 19], preset=0)
    assert outcome(prov, role, "a.tar.xz", slow)[:2] == [
        f"cannot tell whether {role} is whole: the tar inside is too large to follow on every check",
        PACKED.format(role),
    ]


def test_the_doubt_stays_when_another_run_has_the_file_read_as_text(prov, monkeypatch):
    monkeypatch.setattr(limits, "LISTED_ARCHIVE_BYTES", 2 << 20)
    alone = outcome(prov, "model", "a.tar.xz", lzma.compress(tar_bytes({"w": noise(3 << 20)}), preset=0))
    prov("ingest", "--run", "other", "transcript=a.tar.xz")
    assert json.loads(prov("verify", "--all", "--json").stdout)["runs"][0]["notes"] == alone
    assert alone[0].startswith("cannot tell whether model is whole")


def test_what_tar_itself_compressed_is_no_json():
    write("logs/t.jsonl", TURNS)
    found = inspected(subprocess.check_output(["tar", "czf", "-", "logs/t.jsonl"]))
    assert (summarise(found), found.problem, found.members) == ("tar (gzip)", None, ("logs/t.jsonl",))


@pytest.mark.parametrize("role", ["model", "transcript"])
def test_a_large_tar_of_filler_is_a_bomb(prov, monkeypatch, role):
    for limit in ("LISTED_UNPACKED_BYTES", "FILLER_BYTES"):
        monkeypatch.setattr(limits, limit, 2 << 20)
    data = gzip.compress(tar_bytes({"w": b"a" * (9 << 20)}))
    assert outcome(prov, role, "a.tgz", data).startswith(f"{role} looks like a decompression bomb")
    assert outcome(prov, "dataset", "masks.tgz", data)[0] == "passes on its hash alone: dataset"
