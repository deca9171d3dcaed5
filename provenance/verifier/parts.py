"""Whether each part that a model's folder names or describes has its weights."""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from provenance.artifacts import stand_ins
from provenance.common.names import some
from provenance.store import sha256

from .case import Case
from .endings import WHOLE_MODEL
from .file_names import is_bookkeeping, may_be_weights
from .files import File
from .folders import has_weights, is_hollow
from .indexes import (
    EXPORT,
    PIPELINE,
    USUAL_WEIGHTS,
    document_of,
    external_files,
    is_a_models_settings,
    named_parts,
)
from .kinds import is_shard_index, is_weights, sort_of
from .promises import has_no_tensors

# The classes of diffusers, transformers and Sentence Transformers.
_WEIGHTLESS = re.compile(
    r".*(?:Tokenizer(?:Fast)?|Scheduler|Processor(?:Fast)?|Extractor)"
    r"|(?:Splade)?Pooling|Dropout|BoW|WordWeights|Normalize|Router|Asym"
)
_WITH_WEIGHTS = re.compile(
    r"Model|Autoencoder|UNet|Transformer|Encoder|For[A-Z]|BERT|Embedding|^(?:Dense|LSTM|CNN|LayerNorm)$"
)
_CONFIGS = ("config.json", "adapter_config.json")
_ADAPTER = re.compile(r"adapter|(?<!non_)lora", re.IGNORECASE)
_SIDE_MODEL = re.compile(r"(?:tokenizer|codec|vocoder|voices)/")
_BESIDE_AN_ADAPTER = re.compile(r"(?:value_head|non_lora_trainables)\.\w+$")
_SNAPSHOT = re.compile(r"(.*/|)snapshots/[0-9a-f]{40}")
_ORBAX_SIGNS = ("array_metadatas/process_0", "_CHECKPOINT_METADATA")
_SINGLE_FILES = (".safetensors", ".ckpt", ".gguf")
_TENSORFLOW_INDEX = re.compile(r"(?:variables|.*ckpt|.*-\d+)\.index")
# Files of bare weights, with the stem and the ending of the file that says which weight is which.
_KEYS = {
    re.compile(pattern): ending
    for pattern, ending in {
        r"()__\d+_\d+\.distcp": ".metadata",
        r"(.*)\.data-\d+-of-\d+": ".index",
        r"(.*)\.onnx[._]data(?:_\d+)?": ".onnx",
        r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.data": ".onnx",
        r"(openvino_\w*model)\.bin": ".xml",
    }.items()
}


class Lack(NamedTuple):
    what: str
    is_sure: bool
    """Whether the model cannot do without it. If it may, the verdict only says so."""


def lacks(files: list[File], case: Case) -> Iterator[Lack]:
    folders: dict[str, dict[str, File]] = defaultdict(dict)
    for file in files:
        if file.tree and sort_of(file.role) == "model" and not is_bookkeeping(file.name):
            folders[file.role][file.name] = file
    for role, members in folders.items():
        folder = _ModelFolder(members, (role for role, b in case.run.bindings.items() if b.expected))
        yield from (Lack(f"{role} lacks {what}", is_sure) for what, is_sure in folder.lacks())
    if not folders:
        yield from _listed_lacks(files, case)


def _listed_lacks(files: list[File], case: Case) -> Iterator[Lack]:
    """A manifest may list a model's folder file by file. It may also leave all the weights out on purpose."""
    listed = {f.name: f for f in files if f.name and not f.tree and f.role not in case.run.own_roles}
    if not any(is_a_models_settings(f) or f.inspection.format == "saved_model" for f in listed.values()):
        return
    tree = {name: file.digest for name, file in listed.items()}
    members = {name: file._replace(role="model", tree=tree) for name, file in listed.items()}
    roles = {role for role, b in case.run.bindings.items() if b.expected and b.kind != "commit"}
    # What was withheld, or is bound in another way, may be what it lacks.
    is_all = roles == {file.role for file in listed.values()}
    weights = [file for file in members.values() if has_weights(file)]
    # A configuration may be listed only to say which model was asked, and an index only for another format.
    undescribed = {name: file for name, file in members.items() if posixpath.basename(name) not in _CONFIGS}
    proven = _ModelFolder(undescribed, ()).lacks() if weights and is_all else ()
    sure = {what for what, is_sure in proven if is_sure}
    for what, _ in _ModelFolder(members, roles).lacks():
        yield Lack(f"its manifest does not list {what}", what in sure)
    if weights and is_all and all(is_shard_index(file.name) for file in weights):
        yield Lack(f"its manifest lists none of the shards that {some([weights[0].name])} names", True)


class _ModelFolder:
    def __init__(self, files: dict[str, File], roles: Iterable[str]) -> None:
        self._files = files
        self._roles = [f"_{role}_" for role in roles]
        self._has_another_model = sum(is_weights(role.strip("_")) for role in self._roles) > 1
        self._names = sorted(files)
        self._weights = [name for name in self._names if has_weights(files[name])]
        self._beside: dict[str, list[str]] = defaultdict(list)
        for name in self._weights:
            self._beside[posixpath.dirname(name)].append(name)
        self._exports = [name for name in self._weights if EXPORT.fullmatch(posixpath.basename(name))]
        self._named = {
            folder: (file, made) for file in files.values() for folder, made in named_parts(file).items()
        }
        # An adapter may be all that a module of Sentence Transformers has, but not a part of a pipeline.
        is_pipeline = any(posixpath.basename(name) == PIPELINE for name in files)
        self._weighted = {self._part_of(n) for n in self._weights if not (is_pipeline and _is_adapter(n))}
        homes = (posixpath.dirname(name) for name in files if posixpath.basename(name) in _CONFIGS)
        self._above_a_model = {posixpath.dirname(home) for home in homes if home and self._beside[home]}

    def lacks(self) -> Iterator[Lack]:
        for folder, (index, made) in self._named.items():
            yield from self._named_part(folder, index, made)
        for name, file in self._files.items():
            home, base = posixpath.split(name)
            if base in _CONFIGS:
                yield from self._configured(home, file)
            elif (start := _described(file)) and not _any_starts(self._weights, start):
                # Where they were not read, these graphs may hold their own weights.
                is_sure = base not in ("saved_model.pb", "model.mlmodel")
                yield _lack_of_weights(file, is_sure and not self._is_spare_export(name))
            elif base == "fingerprint.pb" and not _any_starts(
                self._names, posixpath.join(home, "saved_model.pb")
            ):
                yield Lack(f"the saved_model.pb that {some([name])} belongs to", True)
            elif WHOLE_MODEL.fullmatch(base.removeprefix("adapter_")) and has_no_tensors(file):
                yield Lack(f"any weights in {some([name])}", not self._usual_weights(home))
        yield from self._unkeyed()

    def _unkeyed(self) -> Iterator[Lack]:
        filled = {name: file for name, file in self._files.items() if not is_hollow(file)}
        graphs = {name: file for name, file in filled.items() if name.endswith(".onnx")}
        # A graph may call its data anything. One that is only listed in an archive may name any.
        unread = {posixpath.dirname(name) for name, graph in graphs.items() if not graph.digest}
        named = {name for graph in graphs.values() for name in external_files(graph)}
        lost: dict[str, tuple[str, str]] = {}
        for name in self._weights:
            home, base = posixpath.split(name)
            for pattern, ending in _KEYS.items():
                if (found := pattern.fullmatch(base)) and name not in named:
                    key = posixpath.join(home, found[1] + ending)
                    if key not in filled and not (ending == ".onnx" and home in unread):
                        lost.setdefault(key, (name, ending))
        for name, ending in lost.values():
            what = f"the {ending} file without which {some([name])} cannot be loaded"
            yield Lack(what, not self._is_spare_export(name))

    def _is_spare_export(self, name: str) -> bool:
        """A download that leaves one ending out still brings the rest of the publisher's exports."""
        above, folder = posixpath.split(posixpath.dirname(name))
        # Any small graph may be named as ONNX or GGUF.
        others = (posixpath.basename(n) for n in self._beside[above] if not n.endswith((".onnx", ".gguf")))
        return folder in ("onnx", "openvino") and any(map(WHOLE_MODEL.fullmatch, others))

    def _part_of(self, name: str) -> str | None:
        """The weights of a part inside a part are not the outer one's."""
        while name:
            if (name := posixpath.dirname(name)) in self._named:
                return name
        return None

    def _named_part(self, folder: str, index: File, made: str) -> Iterator[Lack]:
        named_by = f"{some([folder or made])}, which {some([index.name])} names"
        if _WEIGHTLESS.fullmatch(made):
            # Sentence Transformers saved nothing for Normalize, and git keeps no empty folder.
            if made != "Normalize" and not _any_starts(self._names, posixpath.join(folder, "")):
                yield Lack(f"the folder {named_by}", False)
            return
        # An export to ONNX or OpenVINO splits the `vae` into an encoder and a decoder.
        if folder in self._weighted or self._beside[f"{folder}_decoder"]:
            if folder not in self._weighted and not _any_starts(self._names, f"{folder}_encoder/"):
                yield Lack(f"the encoder of {named_by}", False)
            return
        home, part = posixpath.dirname(index.name), posixpath.basename(folder)
        if posixpath.basename(index.name) == PIPELINE:
            has_config = f"{folder}/config.json" in self._files
            is_needed = has_config or bool(_WITH_WEIGHTS.search(made))
            # The parts may be loaded from one file beside the index, or each from a role of its name.
            has_one_file = not has_config and any(
                n.endswith(_SINGLE_FILES) and not _is_adapter(n) for n in self._beside[home]
            )
            is_spare = has_one_file or part == "safety_checker" or any(f"_{part}_" in r for r in self._roles)
        else:
            is_needed = bool(_WITH_WEIGHTS.search(made))
            # An export holds the transformer, and may hold the modules after it.
            is_spare = _is_checkpoint(home) or self._is_exported(home)
        yield Lack(f"the weights of {named_by}", is_needed and not is_spare)

    def _configured(self, home: str, config: File) -> Iterator[Lack]:
        is_a_models = is_a_models_settings(config)
        if not _any_starts(self._weights, posixpath.join(home, "")):
            if home not in self._named:
                yield from self._unnamed_part(home, config, is_a_models)
        elif posixpath.basename(config.name) != "config.json":
            if not any(map(_is_adapter, self._beside[home])):
                # Merged weights may lie beside it. Those of a subfolder with its own are another adapter's.
                below = _starting(self._weights, posixpath.join(home, ""))
                is_merged = not all(_is_adapter(name) or _BESIDE_AN_ADAPTER.search(name) for name in below)
                yield _lack_of_weights(config, not is_merged and not _is_checkpoint(home))
        elif is_a_models and is_weights(config.role):
            yield from self._remainder(home, config, document_of(config))

    def _remainder(self, home: str, config: File, settings: dict[str, Any]) -> Iterator[Lack]:
        """Whether the weights that are here can be the whole model."""
        usual, described = self._usual_weights(home), f"that {some([config.name])} describes"
        # Weights of a usual name are the model. Others may lie in a subfolder, or under another role.
        names = self._beside[home] if usual else _starting(self._weights, posixpath.join(home, ""))
        names = [name for name in names if not _SIDE_MODEL.search(name, len(home))]
        if not names:
            yield Lack(f"the weights {described}", not self._has_another_model)
            return
        bits = sum(8 * self._files[name].size for name in names)
        if bits < (least := _embedding_size(settings)):
            is_spare = self._is_adapted(home) or (not usual and self._has_another_model)
            yield Lack(f"most of the weights {described}: its embedding alone has {least:,}", not is_spare)
        elif not usual and not self._is_exported(home):
            what = f"weights of a usual name beside {some([config.name])}"
            yield Lack(f"{what}, so it may hold only a head or a part", False)
        halves = [set(re.findall("(?:en|de)coder", posixpath.basename(name))) for name in names]
        if (
            settings.get("is_encoder_decoder") is True
            and all(halves)
            and len(held := set().union(*halves)) == 1
        ):
            yield Lack(
                f"the {'de' if 'encoder' in held else 'en'}coder {described}", not self._has_another_model
            )

    def _unnamed_part(self, home: str, config: File, is_a_models: bool) -> Iterator[Lack]:
        """A download of one format brings the configuration of the others, so a lack is seldom sure."""
        parent, part = posixpath.split(home)
        is_among_models = parent in self._above_a_model
        if index := self._files.get(posixpath.join(parent, PIPELINE)):
            # It names all that is needed, if it could be read. In an archive it cannot.
            is_needed = not named_parts(index)
        else:
            is_needed = is_a_models and is_among_models and not self._beside[parent]
        is_spare = _is_checkpoint(home) or bool(re.search("tokenizer|processor|safety_checker", part))
        # A cache starts a snapshot for each revision of which any file was asked for. Only one is in use.
        if (found := _SNAPSHOT.fullmatch(home)) and (current := config.tree.get(f"{found[1]}refs/main")):
            is_spare |= current not in (sha256(f"{part}{end}".encode()) for end in ("", "\n"))
        if is_needed or is_a_models or (is_among_models and config.digest):
            yield _lack_of_weights(config, is_sure=is_needed and not is_spare)

    def _is_exported(self, home: str) -> bool:
        return _any_starts(self._exports, posixpath.join(home, ""))

    def _is_adapted(self, home: str) -> bool:
        return posixpath.join(home, "adapter_config.json") in self._files

    def _usual_weights(self, home: str) -> bool:
        return any(USUAL_WEIGHTS.fullmatch(posixpath.basename(name)) for name in self._beside[home])


def _lack_of_weights(file: File, is_sure: bool) -> Lack:
    return Lack(f"the weights that {some([file.name])} describes", is_sure)


def _described(file: File) -> str | None:
    """How the names of the files with this one's weights begin, in TensorFlow, Orbax, spaCy and others."""
    home, name = posixpath.split(file.name)
    is_beside_its_state = name.endswith(".index") and posixpath.join(home, "checkpoint") in file.tree
    if is_beside_its_state or _TENSORFLOW_INDEX.fullmatch(name):
        return file.name.removesuffix("index") + "data-"
    if name == "saved_model.pb" and file.inspection.format != "saved_model":
        return posixpath.join(home, "variables/")
    # Versions of Orbax that write these keep each process's data in a folder of its own.
    if name == "manifest.ocdbt" and any(posixpath.join(home, sign) in file.tree for sign in _ORBAX_SIGNS):
        return posixpath.join(home, "ocdbt.process_")
    if name == "moves" and posixpath.join(home, "cfg") in file.tree:
        return posixpath.join(home, "model")
    if file.name.endswith("com.apple.CoreML/model.mlmodel"):
        return f"{home}/weights/"
    is_layout = name.startswith("openvino_") or file.inspection.looks_like == stand_ins.LAYOUT
    weights = file.name.removesuffix("xml") + "bin"
    return weights if is_layout and name.endswith(".xml") and may_be_weights(weights) else None


def _embedding_size(settings: dict[str, Any]) -> int:
    """No quantisation takes under a bit for a weight, so a model has at least this many bits."""
    text = settings.get("text_config")
    sizes = {key: n for key, n in (text if isinstance(text, dict) else settings).items() if type(n) is int}
    widths = [
        sizes[key] for key in ("embedding_size", "hidden_size", "n_embd", "d_model", "dim") if key in sizes
    ]
    return sizes.get("vocab_size", 0) * min(widths, default=0)


def _is_adapter(name: str) -> bool:
    return bool(_ADAPTER.search(posixpath.basename(name)))


def _is_checkpoint(folder: str) -> bool:
    """Trainers leave these with the finished model, and people delete their weights."""
    return any(name.startswith("checkpoint-") for name in folder.split("/"))


def _starting(names: list[str], start: str) -> list[str]:
    return names[bisect_left(names, start) : bisect_left(names, start + chr(0x10FFFF))]


def _any_starts(names: list[str], start: str) -> bool:
    place = bisect_left(names, start)
    return place < len(names) and names[place].startswith(start)
