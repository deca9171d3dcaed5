"""Models in several files, as the tools that split them name the parts."""

import zipfile
from pathlib import Path

import pytest
from artifact_files import raw_gguf, safetensors_bytes, tar_bytes, written
from model_folders import TORCH, gap, hollow, judged, notes, weights, without
from support import check, noise, sha, write

LAST = "its shards do not say how many there are, so some may be lost: model"
VLLM = [f"model-rank-{rank}-part-{part}.safetensors" for rank, part in ((0, 0), (1, 0), (1, 1), (2, 0))]
VERL = [f"actor/model_world_size_2_rank_{rank}.pt" for rank in (0, 1)]
DEEPSEEK = [f"model{rank}-mp2.safetensors" for rank in (0, 1)]


@pytest.mark.parametrize(
    ("names", "lost", "noted"),
    [
        *[(names, lost, []) for names in (VERL, DEEPSEEK) for lost in names],
        (["rank0.safetensors", "rank1.safetensors"], "rank0.safetensors", [LAST]),
        (["consolidated.0.safetensors", "consolidated.1.safetensors"], "consolidated.0.safetensors", [LAST]),
        (VLLM, VLLM[0], [LAST]),
        (VLLM[:3], VLLM[1], [LAST]),
    ],
)
def test_names_that_prove_a_gap_refuse_the_run(prov, names, lost, noted):
    assert notes(judged(prov, "whole", weights(*names))) == noted
    assert gap(judged(prov, "short", without(weights(*names), lost))) == f"model lacks {lost}"


def test_shards_under_several_roles_are_counted_together(prov):
    first, second = (write(name, safetensors_bytes(name)) for name in DEEPSEEK)
    prov("ingest", "--run", "whole", f"model={first}", f"model_2={second}")
    prov("ingest", "--run", "short", f"model={second}")
    assert notes(prov.verdict("whole")) == []
    assert gap(prov.verdict("short")) == f"model lacks {DEEPSEEK[0]}"


def test_the_training_state_of_verl_is_neither_needed_nor_enough(prov):
    state = weights("optim_world_size_2_rank_1.pt", "extra_state_world_size_2_rank_0.pt")
    assert notes(judged(prov, "whole", weights(*VERL) | state)) == []
    refusal = check(judged(prov, "short", state), "model_is_whole")
    assert not refusal["passed"] and refusal["detail"].startswith("model is a folder with no weights")


@pytest.mark.parametrize(
    "name",
    [
        "rank16.safetensors",
        "layers-1.safetensors",
        "zero_pp_rank_1_states.pt",
        "model-00002.pt",
        "model-4.pt",
        "hf_model_0001_0.pt",
    ],
)
def test_a_name_that_only_suggests_a_gap_is_noted(prov, name):
    assert notes(judged(prov, "plain", weights("model-v1.0.safetensors"))) == []
    assert notes(judged(prov, "part", weights(name))) == [
        f"named as a part of a model, so other parts may be lost: model/{name}"
    ]


def test_the_rank_of_an_adapter_is_no_shard(prov):
    assert notes(judged(prov, "r", weights("rank1.safetensors", "rank4.safetensors"), role="lora")) == []


@pytest.mark.parametrize("name", ["model.safetensors.index.json", "model_index.json", "modules.json"])
def test_an_index_that_names_nothing_is_noted(prov, name):
    files = weights("model.safetensors") | {f".no_exist/main/{name}": b""}
    assert notes(judged(prov, "whole", files)) == []
    assert notes(judged(prov, "mute", files | {name: b"{}"})) == [
        f"no files could be read from this index, so some may be lost: model/{name}"
    ]


def test_an_index_accounts_for_parts_whose_names_give_no_total(prov):
    index = {
        "model.safetensors.index.json": {
            "weight_map": dict.fromkeys(("weight", "bias"), "layers-0.safetensors")
        }
    }
    assert notes(judged(prov, "r", weights("layers-0.safetensors") | index)) == []


def test_a_shard_of_only_empty_tensors_has_no_data(prov):
    first, second = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))
    assert notes(judged(prov, "whole", weights(first, second))) == []
    assert gap(judged(prov, "short", weights(first) | {second: hollow()})) == f"model has no data in {second}"


@pytest.mark.parametrize(
    "endings",
    [
        [".safetensors?download=true"] * 2,
        ["-002.safetensors", "-001.safetensors"],
        [" (1).safetensors", ".safetensors"],
        ["_fp16.safetensors"] * 2,
    ],
)
def test_shards_are_counted_whatever_a_download_adds_to_their_names(prov, endings):
    first, second = (f"model-0000{number}-of-00002{ending}" for number, ending in enumerate(endings, 1))
    assert notes(judged(prov, "whole", weights(first, second))) == []
    assert gap(judged(prov, "short", weights(first))).startswith("model lacks model-00002-of-00002")


def test_a_shard_that_was_saved_under_two_names_counts_once(prov):
    first, second = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))
    twins = dict.fromkeys((first, second), safetensors_bytes())
    assert gap(judged(prov, "r", twins)) == f"model lacks a shard: {second} is a copy of {first}"


def test_an_array_in_a_packed_folder_hides_no_lost_shard(prov):
    files = weights("model-00001-of-00002.safetensors") | {"filters.npy": written("array.npy")}
    with zipfile.ZipFile("m.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    prov("ingest", "--run", "r", "model=m.zip")
    assert gap(prov.verdict("r")) == "model lacks model-00002-of-00002.safetensors"


def test_the_shards_of_keras_count_from_zero(prov):
    shards = weights(*(f"m_0000{number}.weights.h5" for number in range(3)))
    assert LAST in notes(judged(prov, "whole", shards))
    assert gap(judged(prov, "short", without(shards, "m_00001"))) == "model lacks m_00001.weights.h5"


def listed(prov, run, files):
    """The verdict on files that a SHA256SUMS binds one by one."""
    for name, content in files.items():
        write(f"{run}/{name}", content)
    sums = "".join(f"{sha(Path(run, name).read_bytes())}  {name}\n" for name in files)
    prov("ingest", write(f"{run}/SHA256SUMS", sums), "--id", run)
    return prov.verdict(run)


ONNX_FILES = ("external.onnx", "external.onnx_data")
GPT_OSS = [f"model-0000{number}-of-00002.safetensors" for number in range(3)]
GPT_OSS_INDEX = {"model.safetensors.index.json": {"weight_map": dict(zip("abc", GPT_OSS, strict=True))}}


@pytest.mark.parametrize(
    ("files", "lost"),
    [
        (
            {"net.onnx": written("external.onnx"), "external.onnx_data": written("external.onnx_data")},
            "external",
        ),
        ({"a/w-1-of-2.pth": TORCH, "a/w-2-of-2.pth": written("arrays.pt")}, "a/w-2"),
        ({f"ckpt.data-0000{number}-of-00002": noise(9, number) for number in (0, 1)}, "ckpt.data-00001"),
        (weights(*VERL), VERL[1]),
        (weights(*(f"hf_model_000{number}_0.pt" for number in (1, 2, 3))), "hf_model_0002"),
        ({f"{home}/{name}": written(name) for home in "ab" for name in ONNX_FILES}, "b/external.onnx_data"),
        (weights(*(f"part{number}.pt" for number in range(3))), "part1"),
        (
            {".metadata": written("distributed.metadata"), "__0_0.distcp": TORCH, "__0_1.distcp": TORCH},
            "__0_1",
        ),
        (weights(*GPT_OSS) | GPT_OSS_INDEX, GPT_OSS[2]),
        (
            weights(*(f"storywriter-0000{number}-of-00002.safetensors" for number in (1, 2))),
            "storywriter-00002",
        ),
    ],
)
def test_a_model_whose_files_are_listed_one_by_one_needs_them_all(prov, files, lost):
    assert listed(prov, "whole", files)["qualified"]
    short = listed(prov, "short", without(files, lost))
    assert not short["qualified"] and f"lacks {lost}" in check(short, "every_shard_bound")["detail"]


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer.model": b"a"},
        {"checkpoint": b"a"},
        {"custom_checkpoint_0.pkl": written("legacy_empty.pt")},
    ],
)
def test_a_listed_companion_of_a_model_needs_only_the_weights_beside_it(prov, files):
    assert listed(prov, "whole", files | {"consolidated.00.pth": TORCH})["qualified"]
    assert gap(listed(prov, "short", files)).endswith("and its weights are not bound")


def test_the_verdict_says_when_only_a_models_configuration_is_listed(prov):
    said = "this only describes a model, whose weights are not bound: model_config_json"
    assert said in notes(listed(prov, "r", {"model/config.json": {"model_type": "a"}}))


def test_shards_that_count_from_zero_may_go_on_to_their_total(prov):
    assert notes(judged(prov, "whole", weights(*GPT_OSS))) == []
    assert notes(judged(prov, "short", weights(*GPT_OSS[:2]))) == [LAST]


def test_weights_with_no_recorded_name_may_be_one_shard(prov):
    prov("ingest", "--raw", write("w", content := safetensors_bytes()))
    prov("ingest", write("far/m.json", {"id": "r", "model_sha256": sha(content)}))
    assert notes(prov.verdict("r")) == [
        "its file's name is not recorded, so it may be one shard of several: model"
    ]


def test_the_shards_of_two_quantisations_do_not_make_one_model(prov):
    def shard(number):
        keys = [("split.no", number - 1), ("split.count", 2), ("split.tensors.count", 2)]
        return raw_gguf(keys, [(f"w{number}", (32,), 0, 0)], noise(128))

    files = {f"m-Q4_0-0000{number}-of-00002.gguf": shard(number) for number in (1, 2)}
    assert judged(prov, "whole", files)["qualified"]
    mixed = judged(prov, "mixed", without(files, "m-Q4_0-00002") | {"m-Q8_0-00002-of-00002.gguf": shard(2)})
    assert check(mixed, "every_shard_bound")["detail"].startswith("of 2 GGUF shards, these are not bound")


def test_only_a_first_shard_that_no_index_names_may_be_blank(prov):
    first, second = (f"pytorch_model-0000{number}-of-00002.bin" for number in (1, 2))
    blank, index = written("legacy_empty.pt"), {"pytorch_model.bin.index.json": {"weight_map": {"w": first}}}
    assert judged(prov, "old", {first: blank, second: TORCH})["qualified"]
    assert gap(judged(prov, "last", {first: TORCH, second: blank})) == f"model has no data in {second}"
    assert (
        gap(judged(prov, "named", {first: blank, second: TORCH} | index)) == f"model has no data in {first}"
    )


def test_a_run_may_use_one_shard_of_a_data_set(prov):
    assert listed(prov, "r", {"test-00001-of-00004.pt": TORCH})["qualified"]


@pytest.mark.parametrize("ending", [".1", ".bak", ":Zone.Identifier"])
def test_a_file_that_is_named_after_a_shard_begins_no_other_set(prov, ending):
    assert judged(prov, "r", weights(*GPT_OSS) | {GPT_OSS[1] + ending: noise(9)})["qualified"]


@pytest.mark.parametrize("listed", [("weight", "bias", "scale"), ("weight", "scale"), ("weight",)])
def test_a_shard_with_other_tensors_than_its_index_lists_is_noted(prov, listed):
    index = {"model.safetensors.index.json": {"weight_map": dict.fromkeys(listed, "a.safetensors")}}
    assert notes(judged(prov, "r", weights("a.safetensors") | index)) == [
        "other tensors than its index lists, so it may be of another save: model/a.safetensors"
    ]


def test_weights_that_nothing_accounts_for_are_noted(prov):
    described = weights("text/model.safetensors", "text/extra/scales.safetensors")
    assert notes(judged(prov, "described", described)) == []
    assert notes(judged(prov, "left", described | weights("flow.pt"))) == [
        "its folder does not say what else the model needs, so parts may be lost: model/flow.pt"
    ]


def test_an_unrelated_graph_does_not_stand_for_lost_weights(prov):
    config, graph = {"config.json": {"model_type": "bert"}}, written("inline.onnx")
    assert notes(judged(prov, "export", config | {"onnx/model.onnx": graph})) == []
    assert notes(judged(prov, "helper", config | {"helper.onnx": graph})) == [
        "model lacks weights of a usual name beside config.json, so it may hold only a head or a part"
    ]


def test_a_listed_index_with_none_of_its_shards_is_noted(prov):
    said = "no shard that this index names is bound beside it: model_safetensors_index_json"
    assert said in notes(listed(prov, "r", GPT_OSS_INDEX | weights("vae/model.safetensors")))


def test_an_index_of_tensorflow_needs_its_data_under_any_name(prov):
    files = {"checkpoint": b"a: 1", "a.index": noise(9), "a.data-00000-of-00001": noise(9, 1)}
    assert judged(prov, "whole", files)["qualified"]
    lack = "model lacks the weights that b.index describes"
    assert gap(judged(prov, "short", files | {"b.index": noise(9, 2)})) == lack


def test_the_weights_of_an_onnx_model_need_their_graph(prov):
    graph, data = (write(name, written(name)) for name in ONNX_FILES)
    prov("ingest", "--run", "whole", f"weights={data}", f"graph={graph}")
    prov("ingest", "--run", "short", f"weights={data}")
    assert prov.verdict("whole")["qualified"] and "is only external.onnx_data" in gap(prov.verdict("short"))


def test_another_model_does_not_excuse_the_loss_of_every_shard(prov):
    short = judged(prov, "r", GPT_OSS_INDEX | {"speech_tokenizer.onnx": written("inline.onnx")})
    assert check(short, "every_shard_bound")["detail"].startswith(f"model lacks {GPT_OSS[0]}")


def test_the_verdict_says_which_parts_of_a_model_a_manifest_leaves_out(prov):
    pipeline = {"model_index.json": {"_class_name": "A", "unet": ["diffusers", "UNet2DModel"]}}
    unlisted = "its manifest does not list the weights of unet, which model_index.json names"
    assert unlisted not in notes(listed(prov, "whole", pipeline | weights("unet/model.safetensors")))
    assert (
        gap(
            listed(
                prov, "short", pipeline | weights("vae/model.safetensors") | {"unet/config.json": {"a": 1}}
            )
        )
        == unlisted
    )
    bare = notes(listed(prov, "bare", {"config.json": {"model_type": "a"}}))
    assert "its manifest does not list the weights that config.json describes" in bare


@pytest.mark.parametrize("total", ["???", "XXXXX"])
def test_a_placeholder_for_the_total_needs_an_index(prov, total):
    name = f"model-00001-of-{total}.safetensors"
    index = {"model.safetensors.index.json": {"weight_map": {"w": name}}}
    assert judged(prov, "whole", weights(name) | index)["qualified"]
    assert "stopped before it knew its total" in gap(judged(prov, "short", weights(name)))


def test_an_adapter_is_no_part_of_a_pipeline(prov):
    pipeline = {"model_index.json": {"unet": ["diffusers", "UNet2DModel"]}}
    adapters = weights("unet/adapter_model.safetensors", "pytorch_lora_weights.safetensors")
    assert judged(prov, "whole", pipeline | adapters | weights("unet/model.safetensors"))["qualified"]
    assert gap(judged(prov, "short", pipeline | adapters)).startswith("model lacks the weights of unet")


@pytest.mark.parametrize(("data", "key"), [("b.data-00000-of-00001", "b.index"), ("b.onnx_data", "b.onnx")])
def test_each_file_of_bare_weights_needs_its_own_key(prov, data, key):
    files = {name: written(name) for name in ONNX_FILES} | {data: noise(9), key: written("inline.onnx")}
    files |= {"a.index": noise(9, 1), "a.data-00000-of-00001": noise(9, 2)}
    assert judged(prov, "whole", files)["qualified"]
    del files[key]
    assert gap(judged(prov, "short", files)).endswith(f"without which {data} cannot be loaded")


def test_a_total_that_counts_something_else_is_noted(prov):
    assert notes(judged(prov, "r", weights("shard-00002-model-00001-of-00001.safetensors"))) == [LAST]


DISTRIBUTED = {".metadata": written("distributed.metadata"), "__0_0.distcp": TORCH, "__0_1.distcp": TORCH}


@pytest.mark.parametrize(
    ("content", "lack"),
    [
        (None, "model lacks __0_1.distcp, which holds its weights"),
        (b"", "model has no data in __0_1.distcp, which should hold its weights"),
        (bytes(99), "model has no data in __0_1.distcp, which should hold its weights"),
    ],
)
def test_a_distributed_checkpoint_needs_the_shards_that_its_metadata_names(prov, content, lack):
    assert LAST not in notes(judged(prov, "whole", DISTRIBUTED | {"__1_0.distcp": b""}))
    short = without(DISTRIBUTED, "__0_1") | ({} if content is None else {"__0_1.distcp": content})
    assert gap(judged(prov, "short", short)) == lack


def test_external_data_may_not_be_all_zeros(prov):
    graph, data = written("external.onnx").replace(b"onnx_data", b"onnx.data"), written("external.onnx_data")
    assert judged(prov, "whole", {"m.onnx": graph, "external.onnx.data": data})["qualified"]
    zeros = judged(prov, "zeros", {"m.onnx": graph, "external.onnx.data": bytes(len(data))})
    assert gap(zeros) == "model has no data in external.onnx.data, which should hold its weights"
    alone = judged(prov, "alone", {"external.onnx.data": data})
    assert gap(alone) == "model lacks the .onnx file without which external.onnx.data cannot be loaded"


@pytest.mark.parametrize(
    "name",
    ["shard-0000{}-model-00001-of-00001.safetensors", "weights.0{}.safetensors", "zero_pp_rank_{}_model.pt"],
)
def test_a_gap_between_numbered_parts_refuses_the_run(prov, name):
    first, second, third = (name.format(number) for number in (1, 2, 3))
    assert judged(prov, "whole", weights(first, second, third))["qualified"]
    assert gap(judged(prov, "short", weights(first, third))) == f"model lacks {second}"


def test_the_archives_of_a_folder_may_share_the_shards_out(prov):
    assert judged(prov, "r", {f"{n}.tar": tar_bytes({f"m-{n}-of-2.bin": TORCH}) for n in (1, 2)})["qualified"]


def test_a_transcript_needs_its_counted_shards(prov):
    files = {f"train-0000{number}-of-00002.parquet": written("table.parquet") for number in (0, 1)}
    assert judged(prov, "whole", files, role="transcript")["qualified"]
    short = judged(prov, "short", without(files, "train-00001"), role="transcript")
    assert gap(short) == "transcript lacks train-00001-of-00002.parquet"


def test_a_manifest_that_lists_a_part_of_a_model_needs_the_rest(prov):
    saved = {"saved_model.pb": written("variable.pb"), "variables/variables.index": b"\0\1"}
    assert listed(prov, "whole", saved | {"variables/variables.data-00000-of-00001": b"\0\1"})["qualified"]
    assert gap(listed(prov, "short", saved)) == (
        "its manifest does not list the weights that variables/variables.index describes"
    )
    config = {"config.json": b'{"model_type": "a"}'}
    assert listed(prov, "hosted", config)["qualified"]
    index = {"model.safetensors.index.json": b'{"weight_map": {"w": "a.safetensors"}}'}
    assert gap(listed(prov, "indexed", config | index)) == (
        "its manifest lists none of the shards that model.safetensors.index.json names"
    )


def test_transcripts_that_a_manifest_lists_need_the_shards_that_their_names_count(prov):
    tables = {f"transcripts/train-0000{n}-of-00003.parquet": written("table.parquet") for n in (0, 2)}
    assert "lacks transcripts/train-00001-of-00003.parquet" in gap(listed(prov, "r", tables))
    assert listed(prov, "one", without(tables, "transcripts/train-00002"))["qualified"]
