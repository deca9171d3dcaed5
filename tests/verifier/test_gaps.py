"""A folder's own lists, and the numbers in its names, tell of files that are gone."""

import io
import json
import pickle
import zipfile

import pytest
from artifact_files import (
    gguf_bytes,
    mp4_bytes,
    raw_safetensors,
    safetensors_bytes,
    tar_bytes,
    written,
    zip_bytes,
)
from model_folders import WEIGHTS, gap, judged, notes, weights, without
from support import check, noise, sha, write

CONFIG = {"config.json": {"model_type": "synthetic"}}
IF_MEANT = " (if that is meant, leave the list out with --exclude)"


def summed(*names):
    return "".join(f"{sha(name.encode())[:32]}  {name}\n" for name in names)


def test_a_checksum_list_tells_of_a_last_shard_that_is_gone(prov):
    names = "consolidated.00.pth", "consolidated.01.pth"
    folder = dict.fromkeys(names, written("zipped.pt")) | {"checklist.chk": summed(*names, "params.json")}
    folder["params.json"] = {"dim": 8}
    assert not any("lacks" in note for note in notes(judged(prov, "whole", folder)))
    short = judged(prov, "short", without(folder, names[1]))
    assert gap(short) == "model lacks consolidated.01.pth, which checklist.chk lists" + IF_MEANT


def test_another_format_in_a_checksum_list_is_only_noted(prov):
    folder = {"model.safetensors": WEIGHTS, "MD5SUMS": summed("model.safetensors", "model.onnx")}
    assert "model lacks model.onnx, which MD5SUMS lists" in notes(judged(prov, "r", folder))


@pytest.mark.parametrize(
    ("role", "lost"),
    [("model", "tokenizer.json"), ("model", "vae.safetensors"), ("transcript", "b/log.jsonl")],
)
def test_a_folder_needs_what_its_own_checksums_list(prov, role, lost):
    folder = weights("unet.safetensors", "vae.safetensors") | {"tokenizer.json": {"a": 1}}
    if role == "transcript":
        folder = dict.fromkeys(("a/log.jsonl", "b/log.jsonl"), '{"turn": 1}\n{"turn": 2}\n')
    folder["SHA256SUMS"] = summed(*(f"./{name}" for name in folder), "README.md")
    assert f"{role} lacks README.md, which SHA256SUMS lists" in notes(
        judged(prov, "whole", folder, role=role)
    )
    short = judged(prov, "short", without(folder, lost), role=role)
    assert gap(short) == f"{role} lacks {lost}, which SHA256SUMS lists" + IF_MEANT


@pytest.mark.parametrize(
    ("role", "held", "lost"),
    [
        ("video", {"a.webm": written("piped.webm")}, "b.mp4"),
        ("transcript", {"scores.jsonl": '{"a": 1}\n{"a": 2}\n'}, "transcript.csv"),
        ("model", {"columns.pkl": pickle.dumps(["a"] * 50)}, "best.keras"),
    ],
)
def test_a_listed_file_of_another_kind_is_missed_too(prov, role, held, lost):
    assert judged(prov, "whole", held | {"MD5SUMS": summed(*held)}, role=role)["qualified"]
    short = judged(prov, "short", held | {"MD5SUMS": summed(*held, lost)}, role=role)
    assert gap(short) == f"{role} lacks {lost}, which MD5SUMS lists" + IF_MEANT


def test_a_publishers_other_models_are_only_noted(prov):
    folder = weights("tiny.safetensors") | {"MD5SUMS": summed("tiny.safetensors", "base.safetensors")}
    assert "model lacks base.safetensors, which MD5SUMS lists" in notes(judged(prov, "r", folder))


def test_a_listed_file_may_have_been_unpacked(prov):
    folder = dict.fromkeys(("a.jsonl", "b.jsonl"), '{"a": 1}\n{"a": 2}\n')
    verdict = judged(prov, "r", folder | {"MD5SUMS": summed("a.jsonl", "b.jsonl.gz")}, role="transcript")
    assert not any("lacks" in note for note in notes(verdict))


def sha256sums(folder, above=""):
    return "".join(f"{sha(content)}  {above}{name}\r\n" for name, content in folder.items())


def test_a_tagged_list_is_compared_too(prov):
    folder = {"model.safetensors": WEIGHTS, "SHA256SUMS": f"SHA256 (model.safetensors) = {sha(WEIGHTS)}\n"}
    assert judged(prov, "whole", folder)["qualified"]
    changed = judged(prov, "changed", folder | {"model.safetensors": safetensors_bytes("other")})
    assert gap(changed) == "model has another sha256 for model.safetensors than SHA256SUMS lists" + IF_MEANT


@pytest.mark.parametrize("above", ["", "/home/out/"])
@pytest.mark.parametrize(
    ("role", "name", "listed", "other"),
    [
        ("model", "model.safetensors", WEIGHTS, safetensors_bytes("other")),
        ("video", "v.webm", written("piped.webm"), written("piped.webm") + b"\xec\x80"),
        ("transcript", "log.jsonl", b'{"turn": 1}\n{"turn": 2}\n', b'{"turn": 1}\n'),
        ("transcript", "log.txt", b"user: hi\nmodel: hello\n", b"user: hi\n"),
    ],
    ids=["weights", "video", "lines", "text"],
)
def test_only_the_data_must_match_its_folders_checksums(prov, role, name, listed, other, above):
    folder = {name: listed, "config.json": b'{"a": 1}', "SHA256SUMS": b""}
    folder |= {"SHA256SUMS": sha256sums(folder, above), "config.json": b'{"a": 2}'}
    said = f"{role} has another sha256 for %s than SHA256SUMS lists"
    assert said % "config.json" in notes(judged(prov, "edited", folder, role=role))
    assert gap(judged(prov, "changed", folder | {name: other}, role=role)) == said % name + IF_MEANT


def test_a_list_that_may_be_of_another_hash_is_only_noted(prov):
    folder = {"model.safetensors": WEIGHTS, "B3SUMS": sha256sums({"model.safetensors": b"other"})}
    assert any(note.endswith("unless that lists another hash") for note in notes(judged(prov, "r", folder)))


def test_one_download_of_a_publishers_several_qualifies(prov):
    listed = summed("model.fp16.safetensors", "model.safetensors", "tokenizer.json")
    assert judged(prov, "r", {"model.fp16.safetensors": WEIGHTS, "SHA256SUMS": listed})["qualified"]


@pytest.mark.parametrize(
    ("layers", "depth", "is_noted"),
    [((0, 1), 2, False), ((0,), 2, True), ((2, 3), None, True), ((0, 2), None, False)],
)
@pytest.mark.parametrize("is_multimodal", [False, True])
def test_a_renamed_shard_with_no_index_is_noted(prov, layers, depth, is_noted, is_multimodal):
    header = {
        f"model.layers.{layer}.w": {"dtype": "U8", "shape": [1], "data_offsets": [n, n + 1]}
        for n, layer in enumerate(layers)
    }
    config = {"model_type": "synthetic", "num_hidden_layers": depth}
    config = {"model_type": "synthetic", "text_config": config} if is_multimodal else config
    folder = {"model.safetensors": raw_safetensors(header, b"w" * len(layers)), "config.json": config}
    note = "some layers have no tensors in it, so it may be one shard of several: model/model.safetensors"
    assert notes(judged(prov, "r", folder)) == [note] * is_noted


@pytest.mark.parametrize("name", ["meta.pkl", "trainer_state.pt", "opt_state.pt", "optimizer.pkl"])
def test_a_trainers_state_is_no_weights(prov, name):
    folder = CONFIG | {name: written("zipped.pt")}
    assert judged(prov, "whole", folder | weights("model.safetensors"))["qualified"]
    detail = check(judged(prov, "short", folder), "model_is_whole")["detail"]
    assert detail == f"model is a folder with no weights, only config.json, {name}"


def test_a_playlist_needs_its_segments(prov):
    playlist = "#EXTM3U\r\n#EXTINF:1,\r\ns0.webm\r\n#EXTINF:1,\r\ns1.webm?v=2\r\n#EXT-X-ENDLIST\r\n"
    folder = {"s.m3u8": playlist, "s0.webm": written("piped.webm"), "s1.webm": written("piped.webm")}
    assert judged(prov, "whole", folder, role="video")["qualified"]
    assert (
        gap(judged(prov, "short", without(folder, "s1"), role="video"))
        == "video lacks s1.webm, which s.m3u8 lists"
    )


@pytest.mark.parametrize(
    ("numbers", "is_noted"), [((0, 1, 2), False), ((0, 2), True), ((1, 42, 1337), False)]
)
def test_a_gap_among_numbered_transcripts_is_noted(prov, numbers, is_noted):
    folder = {f"episode_{number}.jsonl": '{"turn": 1}\n{"turn": 2}\n' for number in numbers}
    note = "the numbers in the names skip, so a file may be lost after: transcript/episode_0.jsonl"
    assert (note in notes(judged(prov, "r", folder, role="transcript"))) == is_noted


def test_a_gap_among_shards_that_give_no_total_is_refused(prov):
    shards = weights("output-00001.safetensors", "output-00003.safetensors")
    assert (
        gap(judged(prov, "shards", shards | CONFIG)) == "model lacks the shard after output-00001.safetensors"
    )
    assert judged(prov, "epochs", shards)["qualified"]


@pytest.mark.parametrize("held", ["a", "ab"])
def test_a_shard_under_the_name_of_the_whole_model_is_refused(prov, held):
    header = {t: {"dtype": "U8", "shape": [1], "data_offsets": [n, n + 1]} for n, t in enumerate(held)}
    index = {"weight_map": {"a": "model-00001-of-00002.safetensors", "b": "model-00002-of-00002.safetensors"}}
    folder = {
        "model.safetensors": raw_safetensors(header, held.encode()),
        "model.safetensors.index.json": index,
    }
    verdict = judged(prov, "r", folder)
    assert verdict["qualified"] if held == "ab" else "holds only the tensors of model-00001" in gap(verdict)


def test_the_index_of_another_format_may_split_a_whole_model_alike(prov):
    folder = {}
    for form in ("model-%s.safetensors", "pytorch_model-%s.bin"):
        shards = {tensor: form % f"0000{number}-of-00002" for number, tensor in enumerate("ab", 1)}
        folder[f"{form.replace('-%s', '')}.index.json"] = {"weight_map": shards}
    for tensor, shard in folder["model.safetensors.index.json"]["weight_map"].items():
        folder[shard] = raw_safetensors({tensor: {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}, b"1")
    assert judged(prov, "whole", folder)["qualified"]
    assert not judged(prov, "short", without(folder, shard))["qualified"]


def test_ollamas_store_needs_the_layers_of_its_manifest(prov):
    layers = {"model": gguf_bytes(), "adapter": gguf_bytes("other")}
    listed = [
        {"mediaType": f"application/vnd.ollama.image.{k}", "digest": f"sha256:{sha(v)}"}
        for k, v in layers.items()
    ]
    folder = {f"blobs/sha256-{sha(data)}": data for data in layers.values()}
    folder["manifests/a/latest"] = json.dumps({"schemaVersion": 2, "layers": listed}).encode()
    assert judged(prov, "whole", folder)["qualified"]
    blob = f"blobs/sha256-{sha(layers['model'])}"
    for run, broken in {"lost": without(folder, blob), "changed": folder | {blob: gguf_bytes("a")}}.items():
        assert (
            gap(judged(prov, run, broken))
            == "model lacks layers that manifests/a/latest names: model" + IF_MEANT
        )
    assert not judged(prov, "pulling", {f"{blob}-partial": layers["model"]})["qualified"]
    assert judged(prov, "packed", {"store.tar": tar_bytes(folder)})["qualified"]
    packed = judged(prov, "packed-lost", {"store.tar": tar_bytes(without(folder, blob))})
    assert gap(packed) == "model lacks layers that manifests/a/latest names: model" + IF_MEANT


def test_a_cache_may_have_only_the_configuration_of_another_revision(prov):
    folder = {f"snapshots/{digit * 40}/config.json": CONFIG["config.json"] for digit in "12"}
    folder |= {f"snapshots/{'1' * 40}/model.safetensors": WEIGHTS, "refs/main": "1" * 40}
    said = notes(judged(prov, "r", folder))
    assert f"model lacks the weights that snapshots/{'2' * 40}/config.json describes" in said
    assert not any("alone in its folder" in note for note in said)
    assert not judged(prov, "moved", folder | {"refs/main": "2" * 40})["qualified"]


def test_a_head_is_not_the_weights_of_an_adapter(prov):
    verdict = judged(prov, "r", {"adapter_config.json": {"r": 8}, "value_head.safetensors": WEIGHTS})
    assert gap(verdict) == "model lacks the weights that adapter_config.json describes"


@pytest.mark.parametrize("side", ["speech_tokenizer/model.safetensors", "voices/af.pt"])
def test_a_side_model_is_not_the_weights_that_the_folder_describes(prov, side):
    assert judged(prov, "whole", CONFIG | weights(side, "model.safetensors"))["qualified"]
    assert (
        gap(judged(prov, "short", CONFIG | weights(side)))
        == "model lacks the weights that config.json describes"
    )


def test_a_saved_data_set_without_its_table_holds_no_transcript(prov):
    folder = {"dataset_info.json": {"features": {"text": "string"}}, "state.json": {"_split": "train"}}
    assert judged(prov, "r", folder, role="transcript")["unmet"] == ["transcript_is_whole: failed"]


def test_a_long_playlist_needs_its_last_segment(prov):
    names = [f"a-long-name-for-a-segment-{number}.webm" for number in range(150)]
    folder = dict.fromkeys(names[:-1], written("piped.webm")) | {"s.m3u8": "\n".join(["#EXTM3U", *names])}
    assert gap(judged(prov, "r", folder, role="video")) == f"video lacks {names[-1]}, which s.m3u8 lists"


@pytest.mark.parametrize(
    ("folder", "lost"),
    [
        (("manifest.ocdbt", "_CHECKPOINT_METADATA", "d/a", "ocdbt.process_0/d/b"), "ocdbt."),
        (("tagger/model", "ner/cfg", "ner/moves", "ner/model"), "ner/model"),
    ],
    ids=["Orbax", "spaCy"],
)
def test_what_describes_weights_needs_them(prov, folder, lost):
    files = dict.fromkeys(folder, b"\0\1")
    assert judged(prov, "whole", files)["qualified"]
    assert gap(judged(prov, "short", without(files, lost))).startswith("model lacks the weights that")


@pytest.mark.parametrize(("stem", "is_shard"), [("pruned", True), ("esmfold", True), ("run", False)])
def test_only_a_whole_word_makes_a_number_count_attempts(prov, stem, is_shard):
    files = weights(f"{stem}-00001.safetensors", f"{stem}-00003.safetensors") | CONFIG
    assert judged(prov, "r", files)["qualified"] != is_shard


@pytest.mark.parametrize("leftover", ["openvino/openvino_model.xml", "onnx/model.onnx_data"])
def test_what_is_left_of_an_export_is_only_noted_under_a_whole_model(prov, leftover):
    folder = CONFIG | {leftover: b'<?xml version="1.0"?><net name="m"><layers></layers></net>'}
    folder |= {leftover: noise(99)} if "onnx" in leftover else {}
    said = notes(judged(prov, "r", folder | {"model.safetensors": WEIGHTS}))
    assert any(note.startswith("model lacks") and leftover in note for note in said)
    assert leftover in gap(judged(prov, "head", folder | {"value_head.safetensors": WEIGHTS}))
    assert leftover in gap(judged(prov, "graph", folder | {"vad.onnx": written("inline.onnx")}))


def test_the_weights_at_the_top_of_a_folder_are_checked_under_any_role(prov):
    files = weights("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")
    said = notes(judged(prov, "whole", files | {"tests/model.safetensors": WEIGHTS[:-1]}, role="policy"))
    assert "holds a model, which is checked in full only under a role such as NAME_model: policy" in said
    assert "passes on its hash alone: policy" in said
    short = judged(prov, "short", without(files, "model-00002"), role="policy")
    assert gap(short) == "policy lacks model-00002-of-00002.safetensors"
    cut = check(judged(prov, "cut", {"model.safetensors": WEIGHTS[:-1]}, role="policy"), "policy_is_whole")
    assert cut["detail"].startswith("model.safetensors is cut short") and cut["newer"]


@pytest.mark.parametrize(
    "files",
    [
        {"adapter_model.safetensors": WEIGHTS[:-1]},
        {"ep1.mp4": mp4_bytes()[:-1]},
        {"model.safetensors.index.json": {"weight_map": {"w": "model-00001-of-00001.safetensors"}}},
    ],
)
def test_a_name_at_the_top_of_a_folder_promises_its_format_unless_the_folder_is_for_something_else(
    prov, files
):
    assert not judged(prov, "r", files, role="llm")["qualified"]
    assert "passes on its hash alone: tokenizer" in notes(judged(prov, "other", files, role="tokenizer"))


@pytest.mark.parametrize("message", ["Aborted", "Segmentation fault (core dumped)"])
def test_the_shells_word_on_a_crash_is_no_transcript(prov, message):
    prov("ingest", "--run", "r", f"transcript={write('t.txt', message)}")
    assert check(prov.verdict("r"), "transcript_is_whole")["detail"].startswith("transcript is an error")


def test_a_servers_page_is_no_text_file_under_any_role(prov):
    page = write("ep1.txt", "<!DOCTYPE html><html><head><title>404 Not Found</title></head></html>")
    prov("ingest", "--run", "kept", f"last_page={page}")
    assert prov.verdict("kept")["qualified"]
    prov("ingest", "--run", "r", f"ep1={page}")
    assert prov.verdict("r")["unmet"] == ["ep1_is_whole: failed"]


@pytest.mark.parametrize("role", ["video", "transcript"])
def test_a_folder_of_pytorchs_weights_is_nothing_else(prov, role):
    verdict = judged(prov, "r", CONFIG | {"pytorch_model.bin": written("zipped.pt")}, role=role)
    assert check(verdict, f"{role}_is_whole")["detail"].startswith(f"{role} is a folder with no {role}")


def test_a_checkpoint_is_no_video(prov):
    prov("ingest", "--run", "r", f"video={write('a.pt', written('zipped.pt'))}")
    assert (
        check(prov.verdict("r"), "video_is_whole")["detail"] == "video is a model's checkpoint, not a video"
    )


def test_tensors_may_be_frames_or_rollouts_unless_they_are_named_as_weights(prov):
    tensor = b"ctorch._utils\n_rebuild_tensor_v2\n((Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nK\x01tQtR"
    names = b"\x80\x02}" + b"".join(b"Vfc%d.weight\n%bs" % (number, tensor) for number in range(5)) + b"."
    weights = zip_bytes({"m/data.pkl": names, "m/version": b"3", "m/data/0": b"1"})
    for role in ("video", "transcript"):
        prov("ingest", "--run", role, f"{role}={write('frames.pt', written('zipped.pt'))}")
        assert prov.faults(role) == {}
        prov("ingest", "--run", f"{role}-2", f"{role}={write('frames.pt', weights)}")
        detail = check(prov.verdict(f"{role}-2"), f"{role}_is_whole")["detail"]
        assert detail == f"{role} is a model's checkpoint, not a {role}"
    rollout = pickle.dumps([{"tool": "get", "field": f"item{number}.weight"} for number in range(30)])
    packed = zip_bytes({"m/data.pkl": rollout, "m/version": b"3", "m/data/0": b"1"})
    prov("ingest", "--run", "rollout", f"transcript={write('rollout.pt', packed)}")
    assert prov.faults("rollout") == {}


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
def test_a_checkpoint_that_was_packed_again_is_not_known_to_be_whole(prov, method):
    whole = zipfile.ZipFile(io.BytesIO(written("zipped.pt")))
    with whole, zipfile.ZipFile("again.pt", "w", method) as again:
        for name in whole.namelist():
            again.writestr(name, whole.read(name))
    prov("ingest", "--run", "r", "model=again.pt")
    assert any("another tool packed it again" in note for note in notes(prov.verdict("r")))
    with zipfile.ZipFile("data.zip", "w") as data:
        data.writestr("set/version", "1"), data.writestr("set/data/test.jsonl", '{"a": 1}\n{"a": 2}\n')
    prov("ingest", "--run", "data", "transcript=data.zip")
    assert not any("another tool" in note for note in notes(prov.verdict("data")))


def test_weights_that_are_smaller_than_their_index_states_may_be_one_shard(prov):
    index = {"metadata": {"total_size": 10**6}, "weight_map": {"w": "pytorch_model-00001-of-00002.bin"}}
    folder = {"pytorch_model.bin": written("zipped.pt"), "pytorch_model.bin.index.json": index}
    assert any("may be one renamed shard" in note for note in notes(judged(prov, "r", folder)))


def test_the_latest_step_of_a_tensorflow_checkpoint_must_be_there(prov):
    step = {"ckpt-1.index": noise(99), "ckpt-1.data-00000-of-00001": noise(99, "data")}

    def naming(run, latest):
        return judged(prov, run, step | {"checkpoint": f'model_checkpoint_path: "/train/{latest}"\n'})

    assert not any("lacks" in note for note in notes(naming("whole", "ckpt-1")))
    assert any("lacks model.ckpt" in note for note in notes(naming("renamed", "model.ckpt")))
    lost = gap(naming("lost", "ckpt-2"))
    assert lost == f"model lacks ckpt-2, which checkpoint names as the latest{IF_MEANT}"


@pytest.mark.parametrize("lost", ["none", "b.kernel/", "b.kernel/0.0"])
def test_each_array_that_orbax_lists_must_be_there(prov, lost):
    leaves = {
        name: {
            "key_metadata": [{"key": name}, {"key": "kernel"}],
            "value_metadata": {"value_type": "jax.Array"},
        }
        for name in "ab"
    }
    metadata = {"tree_metadata": leaves, "use_ocdbt": False, "store_array_data_equal_to_fill_value": True}
    files = {f"{name}.kernel/{part}": noise(99, name + part) for name in "ab" for part in (".zarray", "0.0")}
    verdict = judged(prov, "r", without(files, lost) | {"_METADATA": metadata})
    if lost == "none":
        assert verdict["qualified"]
    else:
        assert gap(verdict) == "model lacks arrays that _METADATA lists: b.kernel"


def test_the_last_segment_that_ffmpegs_table_lists_must_be_there(prov):
    files = {
        "l.csv": "s0.webm,1.000000,2.000000\ns1.webm,2.000000,4.000000\n",
        "s0.webm": written("video.webm"),
    }
    assert gap(judged(prov, "r", files, role="video")) == "video lacks s1.webm, which l.csv lists"
    assert judged(prov, "s", files | {"s1.webm": written("video.webm")}, role="video")["qualified"]


@pytest.mark.parametrize(
    ("role", "name"),
    [
        ("transcript", "merges.txt"),
        ("transcript", "modules.json"),
        ("transcript", "spiece.model"),
        ("video", "v.data-00000-of-00001"),
    ],
)
def test_a_part_of_a_model_is_no_transcript_or_video(prov, role, name):
    verdict = judged(prov, "r", CONFIG | {name: [{"idx": 0}] if "json" in name else noise(99)}, role=role)
    assert check(verdict, f"{role}_is_whole")["detail"].startswith(f"{role} is a folder with no {role}")


def test_the_one_file_in_a_tar_may_have_the_tars_name(prov):
    packed = write("t.jsonl.tar", tar_bytes({"t.jsonl.tar": b'{"a": 1}\n{"a": 2}\n'}))
    prov("ingest", "--run", "r", f"transcript={packed}")
    assert prov.faults("r") == {}


def test_a_table_of_events_lists_no_segments(prov):
    files = {"a.csv": "a.mp4,0.000000,1.200000\nb.mp4,0.000000,3.000000\n", "a.mp4": mp4_bytes()}
    assert judged(prov, "r", files, role="video")["qualified"]


def test_cut_json_lines_are_refused_under_any_role(prov):
    rows = '{"id": 1}\n{"id": 2}\n'
    prov("ingest", "--run", "whole", f"predictions={write('p.jsonl', rows)}")
    prov("ingest", "--run", "cut", f"predictions={write('p.jsonl', rows[:-4])}")
    assert (prov.faults("whole"), prov.faults("cut")) == ({}, {"predictions_is_whole": "failed"})


@pytest.mark.parametrize("side", ["mtp", "visual"])
def test_a_side_file_is_not_taken_for_the_whole_model(prov, side):
    said = notes(judged(prov, "r", CONFIG | {f"model_{side}.safetensors": WEIGHTS}))
    assert any("may hold only a head or a part" in note for note in said)


def test_a_first_shard_that_the_index_does_not_name_may_be_absent(prov):
    names = [f"model-0000{number}-of-00003.safetensors" for number in (2, 3)]
    index = {"model.safetensors.index.json": {"weight_map": {name: name for name in names}}}
    assert judged(prov, "r", weights(*names) | index)["qualified"]
    assert judged(prov, "bare", weights(*names))["unmet"] == ["every_shard_bound: failed"]


def test_a_shard_that_a_manifests_subfolder_lacks_is_mended_in_the_manifest(prov):
    shard = write("llama/model-00001-of-00002.safetensors", WEIGHTS)
    prov("ingest", write("SHA256SUMS", f"{sha(WEIGHTS)}  llama/{shard.name}\n"), "--id", "r")
    assert " ingest MANIFEST " in check(prov.verdict("r"), "every_shard_bound")["mend"]


def test_a_video_beside_code_may_be_unfetched(prov):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{sha(b'')}\nsize 9\n"
    assert judged(prov, "r", {"demo.mp4": pointer, "run.py": "pass"}, role="benchmark")["qualified"]


@pytest.mark.parametrize(
    ("role", "name"),
    [
        ("model", "checkpoint_rank-0000000{}-of-00000003.pt"),
        ("transcript", "out.jsonl-0000{}-of-00003"),
        ("transcript", "part_{}_of_3.jsonl"),
    ],
)
def test_names_with_a_total_count_their_files_however_they_are_padded_or_end(prov, role, name):
    files = {name.format(n): written("zipped.pt") + bytes(n) for n in (0, 2)}
    files = files if role == "model" else {name: f'{{"a": "{name}"}}\n' * 2 for name in files}
    assert gap(judged(prov, "r", files, role=role)) == f"{role} lacks {name.format(1)}"


def test_a_gap_among_videos_that_state_their_total_is_noted(prov):
    files = {f"video_{number}_of_4.mp4": mp4_bytes() for number in (1, 2, 4)}
    assert any("skip" in note for note in notes(judged(prov, "r", files, role="video")))


def test_each_rank_of_zero_3_needs_its_optimizers_state(prov):
    names = [
        f"step/zero_pp_rank_{n}_mp_rank_00_{kind}_states.pt" for n in (0, 1) for kind in ("model", "optim")
    ]
    assert judged(prov, "whole", weights(*names))["qualified"]
    assert gap(judged(prov, "short", weights(*names[:-1]))).startswith(f"model lacks {names[-1]}")
    assert gap(judged(prov, "half", weights(*names[:2], names[3]))).startswith(f"model lacks {names[2]}")
    assert not judged(prov, "head", weights(*names[::2], "value_head.safetensors"))["qualified"]
    assert judged(prov, "saved", weights(*names[::2], "adapter_model.safetensors"))["qualified"]


def test_a_gap_among_frames_is_noted(prov):
    frames = {f"00{number}.ppm": b"P6 1 1 255\n" + bytes([number] * 3) for number in (1, 2, 4)}
    assert any(
        note.endswith("lost after: video/002.ppm") for note in notes(judged(prov, "r", frames, role="video"))
    )
