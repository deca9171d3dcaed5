import base64
import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import sys
import tarfile
import zipfile
import zlib
from contextlib import closing

import pyarrow
import pyarrow.parquet
import pytest
import zstandard
from harness_logs import KEY
from support import PROJECT, SAMPLES, commit, git, needs_samples, noise, write

from provenance.common import limits
from provenance.common.credentials import MASK, mask_text
from provenance.common.key_search import find_keys, fingerprint
from provenance.store import Stream, sha256

TEXT = json.dumps({"llm": {"api_key": KEY}}).encode()


def search(data, chunk=1 << 20):
    return find_keys(Stream((data[at : at + chunk] for at in range(0, len(data), chunk)), len(data)))


def found(data):
    return [key.fingerprint for key in search(data).keys]


def zipped(data, name="logs/a.json"):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return file.getvalue()


def zipped_with_zstd(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.json", zstandard.compress(data))
        archive.infolist()[0].compress_type = 93
    return file.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, content in (("weights.bin", noise(20_000)), ("logs/a.json", data)):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


PACKERS = [
    zlib.compress,
    gzip.compress,
    zstandard.compress,
    lzma.compress,
    bz2.compress,
    zipped,
    zipped_with_zstd,
    tarred,
]


@pytest.mark.parametrize("pack", PACKERS)
def test_a_key_is_found_however_it_is_packed(pack):
    for data in (pack(TEXT), gzip.compress(pack(TEXT))):
        assert (found(data), search(data).unread) == ([fingerprint(KEY)], [])
    assert found(pack(b"synthetic")) == []


def pem(kind, seed=0, line_end="\n", headers=()):
    body = base64.encodebytes(bytes(60) + sha256(bytes(seed)).encode()).decode().split()
    return line_end.join([f"-----BEGIN {kind}-----", *headers, *body, f"-----END {kind}-----"]).encode()


@pytest.mark.parametrize("pack", [bytes, *PACKERS])
def test_private_keys_are_found_and_told_apart_however_they_are_packed(pack):
    first, second = (pem("OPENSSH PRIVATE KEY", seed) for seed in (1, 2))
    assert len(set(found(pack(first + second + first)))) == 2


@pytest.mark.parametrize("line_end", ["\r\n", "\\n", "\\\\n", " ", "\n     2\t", "\n-", '\\n"\n    "'])
@pytest.mark.parametrize("headers", [(), ("Proc-Type: 4,ENCRYPTED", f"DEK-Info: AES-128-CBC,{'A' * 32}", "")])
def test_a_private_key_is_found_as_a_transcript_or_patch_shows_it(line_end, headers):
    (key,) = search(pem("RSA PRIVATE KEY", 0, line_end, headers)).keys
    assert key.start == "BEGIN RSA PRIVATE KEY"


def test_public_keys_and_code_that_handles_private_ones_pass():
    code = b'if text.startswith("-----BEGIN PRIVATE KEY-----"):\n    return load(text)\n'
    assert found(code + pem("PUBLIC KEY") + pem("CERTIFICATE")) == []


def test_a_packing_that_cannot_be_opened_may_hide_a_key():
    assert search(lzma.compress(TEXT, lzma.FORMAT_ALONE)).hidden == ["prov cannot unpack LZMA"]


def test_binary_output_early_in_a_log_hides_nothing_after_it():
    assert found(b"$ cat a.out\n" + noise(20_000) + b"\n" + TEXT) == [fingerprint(KEY)]


@pytest.mark.parametrize("name", ["AZURE_CLIENT_SECRET", "MODAL_TOKEN_SECRET"])
def test_a_services_secret_is_known_by_its_name(name):
    assert found(f"{name}={sha256(b'')}".encode()) == [fingerprint(sha256(b""))]


def test_an_array_at_the_start_of_a_zip_hides_nothing_after_it():
    with zipfile.ZipFile(file := io.BytesIO(zipped(noise(1000), "embeddings.npy")), "a") as archive:
        archive.writestr("settings.json", TEXT)
    assert found(file.getvalue()) == [fingerprint(KEY)]


@pytest.mark.parametrize("pack", PACKERS)
def test_damage_raises_nothing(pack):
    data = pack(TEXT)
    for at in range(0, min(len(data), 600), 7):
        for damaged in (data[:at], data[:at] + b"\xff\xff" + data[at + 2 :]):
            assert len(search(damaged).keys) <= 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1251", "shift_jis"])
def test_a_key_is_found_in_any_encoding(encoding):
    assert found(f"{'привет мир ' * 900}ключ{KEY}ключ".replace("ключ", " ").encode(encoding)) == [
        fingerprint(KEY)
    ]


def test_a_key_is_found_whole_across_two_chunks():
    for before in (1, 3, 20, len(KEY), 511, 512, 513):
        assert found(b" " * ((1 << 20) - before) + KEY.encode() + b" " * 99) == [fingerprint(KEY)]


@pytest.mark.parametrize(
    "before",
    ["", "\\n", "\\u0022", "Bearer%20", "\x1b[0m", "\\u001b[1;32m", "\x1b[2d", "=", "#012", "\\012", "^M"],
)
def test_a_key_may_follow_an_escape(before):
    assert found(f"{before}{KEY}".encode()) == [fingerprint(KEY)]


def test_text_that_has_a_tars_magic_is_searched():
    assert found(f"{'m':>257}ustard {' ' * 600} {KEY}".encode()) == [fingerprint(KEY)]


def test_the_comment_of_a_zip_is_searched():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a", "text")
        archive.comment = KEY.encode()
    assert found(file.getvalue()) == [fingerprint(KEY)]


def test_words_and_examples_are_no_keys():
    assert found(f"ta{KEY} sk-learn-compatible-estimators-v2 AKIAIOSFODNN7EXAMPLE".encode()) == []


def test_what_precedes_a_cut_is_searched_and_the_cut_is_named():
    result = search(gzip.compress(TEXT + noise(2000).hex().encode())[:-500])
    assert (len(result.keys), result.unread) == (1, ["the gzip stream is cut short"])


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress, lzma.compress, bz2.compress])
def test_a_stream_behind_a_cut_or_a_line_of_text_may_hide_a_key(pack):
    cut = pack(noise(3000).hex().encode())[:-1000]
    assert search(cut).hidden == []
    assert search(cut + pack(TEXT * 3)).hidden
    for chunk in (7, 1 << 20):
        after_text = search(b"nohup: ignoring input\n" + pack(TEXT), chunk)
        assert after_text.hidden == ["it goes on as compressed data after a line break"]


def test_code_that_names_a_magic_hides_nothing():
    assert search(b'MAGIC = b"BZh91AY&SY"\n').unread == []


def test_a_key_of_exact_length_counts_after_a_hyphen():
    key = "hf_" + "kQzRvXbN" * 4 + "pL"
    assert found(f"test_a[gpt2-{key}] PASSED gpt2_{key}.txt".encode()) == [fingerprint(key)]
    assert found(b"test_hf_AutoModelForSequenceClassification PASSED") == []
    assert mask_text(f"gpt2-{key}") == f"gpt2-{MASK}"
    assert found(f"llama_hf_{sha256(b'')[:40]} lang-sk-{sha256(b'')[:32]}".encode()) == []


@pytest.mark.parametrize(
    "form", ["    connect(api_key=api_key)\n    │               └ '%s'\n", '"api_key":{\n    "0":"%s"\n']
)
def test_a_key_on_the_line_below_its_name_is_found(form):
    key = "hZ7cMfH2K7YzYN4iKI78Lv3agJMiN3xB"
    assert found((form % key).encode()) == [fingerprint(key)]


def test_weights_are_not_read():
    header = json.dumps({"__metadata__": {"token": KEY}}).encode()
    weights = noise(3 << 20)
    for data, keys in (
        (weights, 0),
        (b"GGUF\3\0\0\0" + b" " * 9000 + weights, 0),
        ((PROJECT / "tests/artifacts/files/arrays.pt").read_bytes() + weights, 0),
        (len(header).to_bytes(8, "little") + header + weights, 1),
    ):
        stream = Stream.of(data)
        assert len(find_keys(stream).keys) == keys
        assert stream.position <= limits.KEY_SEARCH_BINARY_BYTES


def test_the_limits_are_named(monkeypatch):
    data = TEXT
    for _ in range(limits.KEY_SEARCH_DEPTH + 1):
        data = gzip.compress(data)
    assert "packed more than" in search(data).unread[0]
    monkeypatch.setattr(limits, "EXPANDED_BYTES", 1 << 20)
    assert search(bz2.compress(bytes(3 << 20))).unread == ["it expands past the limit"]


@needs_samples
def test_no_real_sample_is_flagged():
    paths = [path for path in SAMPLES.rglob("*") if path.is_file() and path.stat().st_size < 1 << 20]
    assert paths
    assert [path.name for path in paths if found(path.read_bytes())] == []


RANDOM = "q7Rw2Lm9Xc4Vb8Nh3Jk6Tp1Zd5Fg0Hs" * 4
HEX = "9f3c7a1e5b8d2046c1e7f09a3b5d8e62"


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("{}", f"pplx-{RANDOM[:48]}"),
        ("{}", f"r8_{RANDOM[:37]}"),
        ("{}", f"nvapi-{RANDOM[:64]}"),
        ("{}", f"fw_{RANDOM[:24]}"),
        ("{}", f"tgp_v1_{RANDOM[:43]}"),
        ("{}", f"csk-{RANDOM[:48].lower()}"),
        ("{}", f"ABSK{RANDOM}"),
        ("{}", f"ya29.{RANDOM}"),
        ("{}", f"dtn_{HEX * 2}"),
        ("export KEY=${{KEY:-{}}}", KEY),
        ("AZURE_OPENAI_API_KEY={}\n", HEX),
        ("mistral:\n  api_key: {}\n", RANDOM[:32]),
        ('"Client(api_key=\\"{}\\")\\n",', RANDOM[:40]),
        ("send: b'POST /v1 HTTP/1.1\\r\\nAuthorization: Bearer {}\\r\\n'", HEX * 2),
        ("Headers([('api-key', '{}')])", HEX),
        ('os.environ["MISTRAL_API_KEY"] = "{}"', "qRwLmXcVbNhJkTpZdFgHsqRwLmXcVbN7"),
        ("[(b'x-api-key', b'{}')]", HEX),
        ('{{"name": "AZURE_OPENAI_KEY", "value": "{}"}}', HEX),
        ("ANTHROPIC_AUTH_TOKEN={}", HEX),
        ("{}", "sk-lf-" + "93371aef-5b80-4046-a177-f09335566622"),
        ("aws_secret_access_key = {}", f"{RANDOM[:20]}/{RANDOM[:19]}"),
        ("SAMBANOVA_API_KEY,{}", "9f3c7a1e-5b8d-4046-a1e7-f09a3b5d8e62"),
        ("\x01\x1b[0m\x02\x0f$ " * 99 + "{}", KEY),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_the_keys_of_other_providers_are_found_as_tools_log_them(text, key):
    (only,) = search(text.format(key).encode()).keys
    assert only.fingerprint == fingerprint(key)
    assert key[:8] not in only.start


@pytest.mark.parametrize(
    "text",
    [
        "sk-ant-xxx\nANTHROPIC_DEFAULT_SONNET_MODEL=x\nsk-ant-api03-REDACTED\nmax_concurrent_requests: 4",
        f"HF_TOKEN: ***\n  {HEX}\nBearer *** {HEX}",
        "https://example.org/a.png?X-Amz-Credential=AKIA" + "Q7RW2LM5XC4VB6NH%2F20240917",
        "<style>#sk-9f3c7a1e-5b8d-4046-a1e7-f09a3b5d8e62 {color: black;}",
        "OPENAI_API_KEY=sk-" + "1234567890abcdef1234567890abcdef",
        "api_key=self.settings.oauth2_provider_s3_key",
    ],
    ids=["placeholders", "masked", "signed link", "scikit-learn", "made up", "code"],
)
def test_public_text_holds_no_key(text):
    assert found(text.encode()) == []


@pytest.mark.parametrize(
    "text",
    [
        f"@@ -1 +0,0 @@\n-{KEY}\n".encode(),
        f"using \x1b[01;31m\x1b[K{KEY[:5]}\x1b[m\x1b[K{KEY[5:]}\n".encode(),
        b"\nstarting\n" + noise(9000) + f"\n{KEY}\n".encode(),
        "100%|██| 3/3\r".encode() + noise(9000) + f"\n{KEY}\n".encode(),
        b"PAR1" + noise(9000) + f"\x40\0\0\0 {KEY}\0\1".encode(),
        b"\xff" * 4 + noise(9000) + f" {KEY}\0\1".encode(),
        tarred(b"synthetic") + tarred(TEXT),
    ],
    ids=["diff", "grep", "blank first", "progress bar first", "Parquet", "Arrow stream", "joined tars"],
)
def test_a_key_is_found_as_tools_print_and_store_it(text):
    assert found(text) == [fingerprint(KEY)]


@pytest.mark.parametrize(
    "layout",
    [
        "api_key:\n  value: {}\n",
        '[\n    "--api-key",\n    "{}"\n]',
        "api-key:\n      - {}\n",
        "<api_key>{}</api_key>",
        "  api_key ............ {}\n",
        "| api_key | {} |",
        '\x1b[34;1m"api_key"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m"{}"',
        '"api-key": [\n  "{}"',
        "- name: MISTRAL_API_KEY\n  value: {}",
        "api_key=SecretStr('{}')",
        "AZURE_API_KEY_EASTUS={}",
        "SecretAccessKey: {}",
        "+ wandb login {}",
        "# API keys:\n  AZURE_OPENAI_EMBEDDING_API_KEY={}",
        "model,api_key,score\r\nsynthetic,{},0.5\r\n",
        r"\u0027api_key\u0027: \u0027{}\u0027",
        "Authorization: Key {}",
        "model;api_key;score\r\nsynthetic;{};0,5\r\n",
        "| model | api_key |\n|---|---|\n| synthetic | {} |\n",
        "api_key:\n  desc: null\n  value: {}",
        "- --api-key\n- {}",
        "&#x27;api_key&#x27;</span>: <span class='r1'>&#x27;{}",
        "│ api_key │ {} │",
        '{{"api_key":{{"0":"{}"}}}}',
        "Authorization: Bearer\n  {}",
        "'api_key':      eval.py:7\n         '{}'",
        'add_argument("--api_key", type=str, default="{}")',
        'api_key: Optional[str] = (\n    "{}"',
        "${{MISTRAL_API_KEY:-{}}}",
        "--api-key \\\n  {}",
        "**API key:** `{}`",
        "api_key = &amp;#x27;{}",
        "MISTRAL_API_KEY=$'{}\\r'",
        "<th>api_key</th>\n  <td>{}",
    ],
)
def test_a_key_with_no_prefix_is_found_across_markup_and_lines(layout):
    key = sha256(b"synthetic")[:32]
    assert found(layout.format(key).encode()) == [fingerprint(key)]


@pytest.mark.parametrize("text", ["x-api-key:\n  - {}\n", "API_KEY:\r\n  value: {}", '"--api-key",\n  "{}"'])
def test_a_key_is_found_in_a_file_that_a_transcript_quotes(text):
    key = sha256(b"synthetic")[:32]
    assert found(json.dumps({"content": text.format(key)}).encode()) == [fingerprint(key)]


@pytest.mark.parametrize(
    "fold", ["\n", " │\n│ ", "  eval.py:7\n" + " " * 29, "\x1b[0m \x1b[2ma.py\x1b[0m:7\n\x1b[2m  \x1b[0m"]
)
@pytest.mark.parametrize("key", ["hf_" + "qRwLmXcVbNhJkTpZd" * 2, f"sk-{HEX}", f"gsk_{RANDOM[:52]}"])
def test_a_key_that_a_terminal_folded_is_found(key, fold):
    assert found(f"token={key[:8]}{fold}{key[8:]}\nNext".encode()) == [fingerprint(key)]
    assert found(f"sk-learn{fold}{HEX}\nhf_cache{fold}{HEX}".encode()) == []


def test_a_key_is_found_inside_a_file_name():
    key = f"sk-proj-{sha256(b'synthetic')}"
    assert found(f"gpt4_{key}.json".encode()) == [fingerprint(key)]
    assert found(f"ta{key}.json".encode()) == []
    assert found(f"Loading{key}{RANDOM[:40]}".encode()) == [fingerprint(key + RANDOM[:40])]


@pytest.mark.parametrize("layout", ["_{}_", "{}-", "curl -u{}:", "a%253D{}"])
def test_a_key_may_touch_punctuation(layout):
    key = f"hf_{RANDOM[:34]}"
    assert found(f" {layout}".format(key).encode()) == [fingerprint(key)]


def test_the_start_of_a_binary_file_is_searched():
    for protocol in (2, 4):
        assert found(pickle.dumps({"weights": noise(5000), "hub_token": f"hf_{RANDOM[:48]}"}, protocol))
    assert found(b"GGUF" + noise(5000) + b" " + TEXT) == [fingerprint(KEY)]


def test_a_zip_is_not_taken_for_weights_by_its_first_name_alone():
    assert found(zipped(TEXT, "results/data.pkl")) == [fingerprint(KEY)]
    assert found(zipped(b"synthetic", f"logs/{KEY}.txt")) == [fingerprint(KEY)]


def table_with_a_key(form):
    table = pyarrow.table({"turns": [[{"text": f"{KEY[:9]} {n}"}] for n in range(999)] + [[{"text": KEY}]]})
    file = io.BytesIO()
    if form == "parquet":
        pyarrow.parquet.write_table(table, file, compression="zstd", write_statistics=False)
    else:
        with form(file, table.schema, options=pyarrow.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(table)
    return file.getvalue()


@pytest.mark.parametrize("form", ["parquet", pyarrow.ipc.new_file, pyarrow.ipc.new_stream])
def test_a_key_is_found_in_a_compressed_column(form, monkeypatch):
    assert found(data := table_with_a_key(form)) == [fingerprint(KEY)]
    assert "the table cannot be read" in search(data[:-60]).hidden[0]
    monkeypatch.setitem(sys.modules, "provenance.common.table_text", None)
    assert "without pyarrow" in search(data).unread[0] and not search(data).hidden


def test_a_table_with_false_offsets_is_not_followed():
    with pyarrow.ipc.new_stream(file := io.BytesIO(), pyarrow.schema({"a": pyarrow.string()})) as writer:
        writer.write_table(pyarrow.table({"a": ["x" * 77, "y"]}))
    offset = (77).to_bytes(4, "little")
    assert "cannot be read" in search(file.getvalue().replace(offset, b"\xff\xff\xff\x7f")).hidden[0]


def test_what_only_resembles_a_table_or_a_key_passes():
    numbers = b"".join(number.to_bytes(4, "little", signed=True) for number in (-1, 3, 7, 9))
    sums = f"{sha256(b'a')}  tasks/find_api_key\n{sha256(b'b')}  tasks/other\n".encode()
    for data in (numbers, sums, f'"user_api_key_hash": "{sha256(b"synthetic")}"'.encode()):
        assert (found(data), search(data).unread) == ([], [])


@pytest.mark.parametrize(
    "command", ["diff HEAD~", "diff HEAD~ --stat -p", "show", "format-patch -1 --stdout"]
)
def test_a_key_is_found_in_what_git_takes_for_a_binary_file(tmp_path, command):
    commit(tmp_path)
    write(tmp_path / "log.gz", gzip.compress(noise(500).hex().encode() + b" " + TEXT))
    git(tmp_path, "add", "log.gz")
    git(tmp_path, "commit", "-m", "Synthetic")
    patch = git(tmp_path, *command.split(), "--binary").encode() + b"\n"
    assert not search(b"$ git diff\n" + patch[: patch.index(b"literal") + 120] + b"...\nSubmitted.\n").hidden
    assert found(gzip.compress(patch)) == found(patch)
    assert found(b"On branch main\n" + patch) == found(patch)
    assert (found(patch), search(patch).unread) == ([fingerprint(KEY)], [])


def test_a_key_is_found_where_nothing_or_a_zero_parts_it_from_its_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as database, database:
        database.execute("CREATE TABLE params AS SELECT 'hub_token', ?", [f"hf_{RANDOM[:34]}"])
    for data in ((tmp_path / "db").read_bytes(), f"eval\0--token\0hf_{RANDOM[:34]}\0".encode()):
        assert found(data) == [fingerprint(f"hf_{RANDOM[:34]}")]


def test_what_cannot_be_unpacked_is_named():
    assert search(zipped(noise(999), "log.br")).hidden == ["log.br: prov cannot unpack Brotli"]
    passed_over = search(b"Obj\1" + noise(99))
    assert "Avro" in passed_over.unread[0] and not passed_over.hidden


@pytest.mark.parametrize(
    "column",
    [
        pyarrow.array([[("MISTRAL_API_KEY", RANDOM[:32])]], pyarrow.map_(pyarrow.string(), pyarrow.string())),
        pyarrow.array([pickle.dumps({"token": KEY})]),
        pyarrow.array(["synthetic", None, KEY]).dictionary_encode()[:2],
    ],
    ids=["map", "binary", "dictionary"],
)
def test_a_key_is_found_in_any_kind_of_column(column):
    with pyarrow.ipc.new_file(
        file := io.BytesIO(),
        pyarrow.schema({"a": column.type}),
        options=pyarrow.ipc.IpcWriteOptions(compression="zstd"),
    ) as writer:
        writer.write_table(pyarrow.table({"a": pyarrow.concat_arrays([column] * 50)}))
    assert found(file.getvalue())


@pytest.mark.parametrize("value", [{"token": KEY}, ["first", KEY], ("first", KEY)])
def test_a_key_in_a_pickle_of_text_is_found(value):
    assert found(pickle.dumps(value, 0))


def test_a_key_in_a_numpy_array_of_strings_is_found():
    header = f"{{'descr': '<U{len(KEY)}', 'fortran_order': False, 'shape': (2,), }}".ljust(117) + "\n"
    values = "first".ljust(len(KEY), "\0") + KEY
    assert found(b"\x93NUMPY\1\0v\0" + header.encode() + values.encode("utf-32-le"))


@pytest.mark.parametrize("layout", ["AzureKeyCredential('{}')", '{{"key1": "{}"}}', "\\n{}", "api_key={}"])
@pytest.mark.parametrize("before", [0, (1 << 16) - 550])
def test_a_key_of_azure_is_known_by_the_mark_in_its_middle(layout, before):
    key = (RANDOM * 2)[:52] + "JQQJ9" + "9AL" + RANDOM[:24]
    text = " " * before + layout.format(key) + " " * 600
    assert [found.fingerprint for found in search(text.encode(), 100).keys] == [fingerprint(key)]
    assert mask_text(f"with {key}") == f"with {MASK}"


@pytest.mark.parametrize("name", ["AWS_SESSION_TOKEN", "TOGETHER_KEY", "WANDB_KEY", "AccountKey"])
def test_more_names_tell_of_a_key(name):
    assert found(f"{name}=_{RANDOM[:40]}".encode()) == [fingerprint(f"_{RANDOM[:40]}")]


@pytest.mark.parametrize(
    "opening", [b"\x80\x04", b"PK\x03\x04" + bytes(26) + b"m/data.pklFB", bytes(23) + b"\rbrain.Event:2"]
)
def test_pickles_and_tensorboard_events_are_searched_further(opening):
    assert found(opening + noise(1 << 20) + b" " + TEXT) == [fingerprint(KEY)]


def test_a_split_zip_cannot_be_searched():
    assert search(b"PK\x07\x08" + zipped(TEXT)[:60]).hidden == ["prov cannot unpack a split zip"]


@pytest.mark.parametrize(
    "text", [f"\x1b(B{KEY}", f"gsk_{RANDOM[:34]}\n  {RANDOM[:18]}", f"vck_{RANDOM[:48]}"]
)
def test_keys_as_a_terminal_shows_them_are_found(text):
    assert len(found(f"using {text} ".encode())) == 1


@pytest.mark.parametrize("written", [KEY.replace("sk-", "\x1b[35msk\x1b[0m-"), f"hf\\_{RANDOM[:34]}"])
def test_a_colour_or_an_escape_does_not_hide_a_key(written):
    assert len(found(f"using {written} ".encode())) == 1


@pytest.mark.parametrize("key", [f"AIzaSy{RANDOM[:33]}", f"gsk_{(RANDOM * 2)[:52]}"])
def test_an_opcode_beside_a_key_does_not_hide_it(key):
    assert found(pickle.dumps([*map(str, range(300)), key, "after"], 2))


def test_a_hash_in_a_wheels_record_is_no_key():
    assert not found(f"pkg/a.py,sha256=sk_{RANDOM[:40]},120".encode())


def test_a_task_in_a_pickle_is_no_key():
    assert not found(pickle.dumps([f"task-{RANDOM[:32]}", "multitask-Mixtral-8x7B-Instruct-v0"]))
    assert found(f"?sha256=&token=hf_{RANDOM[:34]}".encode())


@pytest.mark.parametrize("is_zip64", [False, True])
@pytest.mark.parametrize("dropped", ["first", "middle", "last"])
def test_a_member_that_a_zip_no_longer_lists_is_searched(dropped, is_zip64):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("first", "middle", "last"):
            with archive.open(name, "w", force_zip64=is_zip64) as member:
                member.write(TEXT if name == dropped else b"synthetic")
        archive.filelist.remove(archive.getinfo(dropped))
    result = search(file.getvalue())
    assert ([(key.fingerprint, key.member) for key in result.keys], result.unread) == (
        [(fingerprint(KEY), dropped)],
        [],
    )


@pytest.mark.parametrize(
    "value",
    [
        "OyhtT7/fghMF5Y+Mb9hUZ/hJBUYnln+jgdxMhndD",
        "kQz7Wm.xRtVbN_pLsYhGd4FcJwKeUa-TnM",
        "pa-KxTw-qZrLbe_VnHs7mYcJd-RtFgWpAo_XuEiBkNz",
    ],
)
def test_a_random_value_is_a_key_though_signs_part_its_digits(value):
    assert found(f"AWS_SECRET_ACCESS_KEY={value}\n".encode()) == [fingerprint(value)]


def test_an_empty_bzip2_stream_hides_none_after_it():
    assert found(bz2.compress(b"") + bz2.compress(TEXT)) == [fingerprint(KEY)]


def test_a_key_that_richs_page_colours_is_found():
    assert found(f'=<span class="r3">sk</span>{KEY[2:]}'.encode()) == [fingerprint(KEY)]


UNPREFIXED = "XPbS89Rd0nO7Sis4jLzjMcgxedJU2iAt"


@pytest.mark.parametrize(
    "text",
    [
        pickle.dumps({"api_key": UNPREFIXED}, 4),
        f"    'api_key': \n'{UNPREFIXED}',\n".encode(),
        f"MISTRAL_API_KEY ?= {UNPREFIXED}\n".encode(),
        f'key = os.getenv("MISTRAL_API_KEY") or "{UNPREFIXED}"\n'.encode(),
        f"cfg=%7B%22api_key%22%3A+%22{UNPREFIXED}%22%7D".encode(),
    ],
    ids=["pickle", "folded", "make", "fallback", "query"],
)
def test_a_key_with_no_prefix_is_found_after_its_name(text):
    assert found(text) == [fingerprint(UNPREFIXED)]


@pytest.mark.parametrize("value", ["ctx.env.getOpenAiApiKeyById(id)", "kv/myApp/openAi/prodKey/v2/eu"])
def test_code_or_a_path_in_camel_case_is_no_key(value):
    assert found(f"api_key={value}\n".encode()) == []


@pytest.mark.parametrize(("name", "stops"), [("log.gz.aa", True), ("xaa", True), ("log.gz", False)])
def test_the_first_piece_of_a_split_stream_hides_the_others(name, stops):
    assert bool(find_keys(Stream.of(gzip.compress(noise(999).hex().encode())[:500]), name).hidden) == stops


@pytest.mark.parametrize("before", ["\x1b[38;2;230;219;116m", "GGUF,prompt\n" + "a,b\n" * 99_000], ids=len)
def test_a_key_is_found_after_a_long_colour_or_a_heading_like_a_magic(before):
    assert found(f"{before}{KEY}".encode()) == [fingerprint(KEY)]


def test_short_brotli_is_not_taken_for_text_nor_a_whole_part_for_a_piece():
    assert find_keys(Stream.of(b"\x1b\x8f\xa4\xfe synthetic \xf3\x90"), "a.json.br").hidden
    assert not find_keys(Stream.of(b"ORC\x11" + noise(99)), "part-00000").hidden


def labelled(data):
    """As `tar -V` begins: a header of its own type, with no magic."""
    label = bytearray(512)
    label[:3], label[156:157] = b"run", b"V"
    label[148:156] = b"%06o\0 " % (sum(label) + 8 * ord(" "))
    return bytes(label) + tarred(gzip.compress(data))


@pytest.mark.parametrize(
    "pack",
    [
        labelled,
        lambda data: tarred(data + b" " * 9000)[:23_000],
        lambda data: zipped(b"text") + data,
        lambda data: zlib.compress(data, wbits=12),
        lambda data: zlib.compress(b"first") + zlib.compress(data),
        lambda data: b"FEA1" + noise(300_000) + data,
    ],
    ids=["labelled tar", "cut tar", "after a zip", "small window", "second zlib", "first Feather"],
)
def test_a_key_is_found_in_rarer_forms_of_a_packing(pack):
    assert found(pack(f"KEY={KEY}\n".encode())) == [fingerprint(KEY)]


@pytest.mark.parametrize(("prefix", "length"), [("nvapi-", 64), ("r8_", 37), ("", 32)])
def test_any_key_is_found_in_a_pickle_of_protocol_2(prefix, length):
    key = prefix + base64.b64encode(noise(99), b"Qz").decode()[:length]
    assert found(pickle.dumps({"api_key": key, "next": 1}, protocol=2))


def test_an_id_that_ends_as_a_prefix_begins_is_no_key_in_a_pickle():
    digest = sha256(b"synthetic")
    assert not found(pickle.dumps([f"nsfw_{digest[:32]}", f"lora_r8_{digest[:40]}"]))


def test_a_key_is_found_far_into_a_cell_of_bytes_and_in_a_union():
    text = pyarrow.array([f" {KEY} " + "x" * 99])
    union = pyarrow.UnionArray.from_sparse(pyarrow.array([0], pyarrow.int8()), [text])
    for column in (pyarrow.array([b"line\n" * 99_000 + KEY.encode()]), union):
        table, options = pyarrow.table({"out": column}), pyarrow.ipc.IpcWriteOptions(compression="zstd")
        with pyarrow.ipc.new_file(file := io.BytesIO(), table.schema, options=options) as writer:
            writer.write_table(table)
        assert found(file.getvalue()) == [fingerprint(KEY)]


def test_numpys_objects_are_searched_as_far_as_a_pickle():
    header = b"\x93NUMPY\1\0v\0{'descr': '|O', 'fortran_order': False, 'shape': (2,), }"
    assert found(header + pickle.dumps([noise(300_000), f" {KEY} "])) == [fingerprint(KEY)]


def test_the_next_value_does_not_make_a_key_an_example():
    key = b"hf_" + base64.b64encode(noise(99), b"Qz")[:34]
    assert found(b"SQLite format 3\0 " + key + b"example 2 of 5")
