"""What a file's name suggests that it is, among the files of a model, video or transcript."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable

from .endings import DATA_ENDINGS
from .kinds import sort_of
from .promises import COMPANION, PICTURE_OR_SOUND, SETTINGS

_DOCUMENT = re.compile(
    PICTURE_OR_SOUND.pattern + r"|.*\.(?:md|rst|txt|docx|pptx|xlsx|html?|gif|webp|ogg|mp4|ttf|parquet"
    r"|jsonl?|ya?ml|pbtxt|prototxt|toml|ini|cfg|conf|xml|csv|tsv|log|pyc?|sh|js|css|tex|bib|cpp|cu|ipynb|jinja2?|j2"
    r"|m3u8|mpd|db|sqlite3?|srt|vtt|ass|ssa|lrc|sub|ttml|nfo|description|tiktoken|spm|vocab|bpe"
    r"|sha256|md5|sig|lock|metadata|incomplete|part|partial|crdownload|aria2|tmp|wandb|mbtree)"
    r"|(?:label_?(?:encoder|binarizer|map|name)s?|labels|classes|class_names|id2label|label2id|le|scaler|mel_filters)"
    r"\.(?:pkl|pickle|joblib|np[yz])"
)
# What a trainer saves beside the weights. Bound on its own, it may be a model of that name.
SIDE_STATE = re.compile(
    r"(?:meta(?:data)?|trainer_state|opt(?:im|imizer)?_?states?|optimizer(?!\.msgpack)|scheduler|history|metrics"
    r"|(?:mel|feats)_stats|vec_normalize|.*normalizer_processor)"
    r"\.(?:pkl|pickle|pth?|bin|npz|msgpack|safetensors)"
)
# Models do come as JSON, XML, CSV, YAML (OpenCV's) and source code, so for those it takes more of the name.
NEVER_A_MODEL = re.compile(
    r".*\.(?:prototxt|cfg|conf|config|ini|toml|gin|param|rst|log|ipynb|jinja2?|j2|tiktoken|lock|url)"
    r"|.*(?:config|hparams|hyperparameters|args|meta|metadata|-symbol|weights_manifest|\.weights)\.(?:json|ya?ml|pbtxt)"
    r"|.*\.(?:jsonl|ndjson|onnx\.json)|mlmodel|requirements\.txt|openvino_\w*model\.xml"
)
_RUN_FILES = re.compile(
    r"(?:.*[-_.])?(?:config|settings|args|h?params)\.(?:ya?ml|toml|ini|json)|requirements\.txt|pyproject\.toml"
    r"|.*\.(?:pyc?|sh|bat|js|webp|sha\d+(?:sum)?|md5)|readme[-_].*|dataset_(?:info|dict)\.json"
    r"|_(?:common_)?metadata|_success"
    r"|(?:(?:sha\d+|md5|b3|check)sums?|hashes|makefile|dockerfile|changelog)(?:\.\w+)?"
)
# One of these may be the transcript, but not where the files beside it are what was left of transcripts.
ABOUT_A_RUN = re.compile(
    r"(?:.*[-_.])?(?:meta|metadata|manifest|index|info|summary|status|stats)\.(?:json|ya?ml)"
)
# Under DeepSpeed's ZeRO-3, each rank has a file of placeholders, and its weights among the optimizer's state.
ZERO_3_STATES = re.compile(r"(?:bf16_)?zero_pp_(rank_\d+_mp_rank_\d+)_(?:model|optim)_states\.pt$")
BARE_WEIGHTS = re.compile(r"(?:model|weights|params)(?:\.\w+)?|.*\.(?:pdi?params|caffemodel|weights|params)")
# Such as CODEOWNERS, and Orbax's _METADATA.
_BARE_PAPER = re.compile(r"(?:^|/)(?:(?!MODEL$|WEIGHTS$|PARAMS$)[A-Z_-]{5,}|_sharding|array_metadatas/\w+)$")
BOILERPLATE = re.compile(r"(?:readme|licen[cs]e)(?:\.\w+)?|\.git\w+|\.ds_store")
# What `split` and its like make of a large file. Only the first piece shows the format.
PIECE = re.compile(
    r".*\.(?:gguf|safetensors|bin|pth?|onnx|zip|tar|gz|7z)[-._](?:split-[a-z]+|a[a-z]|(?:part[-_.]?)?\d+)"
)
UNFINISHED = (".incomplete", ".part", ".partial", ".crdownload", ".aria2", "-partial", ".downloadinprogress")
_RSYNC_LETTERS = 6
COMPRESSED = re.compile(r"\.(?:gz|zstd?|xz|bz2)$")
MOVING = (".mp4", ".ogg", ".gif")
_WEIGHTS = (".safetensors", ".gguf", ".onnx", ".pt", ".pth", ".ckpt")
_OTHER_DATA = re.compile(rf"(?:{'|'.join(map(re.escape, _WEIGHTS))}|\.(?:pkl|ytdl|pb|data-\d+-of-\d+))$")
_NOT_VIDEOS: tuple[str, ...] = (
    ".csv",
    ".tsv",
    ".json",
    ".jsonl",
    ".ndjson",
    ".txt",
    ".log",
    ".srt",
    ".vtt",
    ".xml",
    ".yaml",
)
_NOT_VIDEOS += (".config.ts", ".spec.ts", ".test.ts", "stdout", "stderr")
JOB_LOG = re.compile(r".*(?:\.out|\.[oe]\d+|std(?:out|err)(?:\.txt|\.log)?)")
_SIDE_LOG = re.compile(r"(?:errors?|failures?|stderr)\.(?:nd)?jsonl?")
STILL = (".webp", ".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".pgm", ".tif", ".tiff")
SETTINGS_OR_CODE = (".json", ".xml", ".yaml", ".yml", ".py")
LAST_NUMBER = re.compile(r"(.*?)(?<!\d)(\d{1,6})((?:-[0-9a-f-]{36}-c\d+)?(?:\.[a-z]\w*)+)")
_TOKENIZER = re.compile(
    r"(?:.*tokenizer|vocab(?:ulary)?|special_tokens_map|added_tokens)\.json"
    r"|(?:.*tokenizer|spiece|sentencepiece|spm)(?:\.bpe)?\.model(?:\.v\w+)?"
    r"|(?:vocab(?:ulary)?|merges)\.txt|.*\.(?:tiktoken|spm|jinja)"
)
# What a model's loader reads, besides the weights.
LOADED = re.compile(rf"(?:.*config.*|modules|model_index|params)\.json|{_TOKENIZER.pattern}")
_OF_A_MODEL = re.compile(
    r"(?:trainer_state|modules|model_index|normalizer|config_sentence_transformers)\.json|training_args\.bin"
    r"|(?:saved_model|fingerprint)\.pb|checkpoint|.*\.(?:index|data-\d+-of-\d+)"
)
# XGBoost and LightGBM save their models as text, and Spark as a table.
TEXT_MODEL = re.compile(
    r"(?:.*[-_.])?(?:model|weights|booster|classifier|regressor|lgbm?|xgb|lightgbm|xgboost)(?:[-_]?(?:fold|seed|v)_?\d+)?"
    r"(?:\.(?:json|txt|xml|csv))?|.*\.(?:lgb|pmml|vec|arpa)|part-\d{5}-.*\.parquet"
)


def holds_data(role: str, name: str) -> bool:
    """Whether a file in this role's folder is one of those that the role is about, and not a README."""
    if (sort := sort_of(role)) is None or sort == "lines":
        return False
    # Beside a video, actions.csv.gz is a table, and beside transcripts, errors.jsonl may be empty.
    plain = COMPRESSED.sub("", posixpath.basename(name).lower())
    is_other = (
        _SIDE_LOG.fullmatch(plain)
        or "assets.extra/" in name
        or (sort == "video" and plain.endswith(_NOT_VIDEOS))
    )
    return not (is_bookkeeping(name) or is_other) and _ending(name) in DATA_ENDINGS[sort]


def is_data(role: str, name: str) -> bool:
    return holds_data(role, name) and (sort_of(role) != "model" or may_be_weights(name))


def series_of(name: str) -> object:
    found = LAST_NUMBER.fullmatch(name)
    return (found[1], found[3]) if found else name


def is_unfinished(role: str, name: str) -> bool:
    """Writers fill a temporary file, and rename it when it is whole. rsync hides it too."""
    stem, base = name.rpartition(".")[0], posixpath.basename(name)
    is_temporary = base.endswith(".tmp") or (base.startswith(".") and len(_ending(name)) == _RSYNC_LETTERS)
    return name.lower().endswith(UNFINISHED) or (is_temporary and holds_data(role, stem))


def may_hold_turns(path: str) -> bool:
    """False for the settings, code and pictures that lie beside a transcript or timeline."""
    name = COMPRESSED.sub("", posixpath.basename(path).lower())
    papers = SETTINGS, BOILERPLATE, _RUN_FILES, PICTURE_OR_SOUND, _TOKENIZER, _OF_A_MODEL
    is_paper = any(kind.fullmatch(name) for kind in papers)
    return not (is_paper or name.startswith(".") or name.endswith(_WEIGHTS) or ".hydra/" in path)


def may_be_weights(path: str) -> bool:
    """False for the configuration, tokenizer and documentation files of a model's folder."""
    name = COMPRESSED.sub("", posixpath.basename(path).lower())
    if name.startswith(".") or is_cached(path.lower()) or "/refs/" in f"/{path}" or COMPANION.fullmatch(name):
        return False
    if _BARE_PAPER.search(path):
        return False
    return not _DOCUMENT.fullmatch(name) or bool(TEXT_MODEL.fullmatch(name))


def is_cached(path: str) -> bool:
    """git's files, and what tools keep in `.cache`, but for the models that they download there."""
    parts = path.split("/")
    is_download = ".cache/huggingface/hub/" in path or path.endswith((*_WEIGHTS, ".bin"))
    return ".git" in parts or (".cache" in parts and not is_download)


def may_hold_video(paths: Iterable[str]) -> bool:
    """Frames saved as pictures count. Unlike thumbnails, their names differ only in a number."""
    shown = [path.lower() for path in paths if not posixpath.basename(path).startswith(".")]
    series = Counter(re.sub(r"\d+", "0", path) for path in shown if path.endswith(STILL))
    is_unknown = any(may_be_weights(path) and not _OTHER_DATA.search(path) for path in shown)
    return is_unknown or any(path.endswith(MOVING) for path in shown) or len(series) < series.total()


def is_bookkeeping(name: str) -> bool:
    """macOS leaves ._NAME beside a copied file. Hugging Face's cache marks absent files with empty ones."""
    return any(mark in f"/{name}" for mark in ("/._", "/.no_exist/"))


def _ending(name: str) -> str:
    return name.rpartition(".")[2].lower()
