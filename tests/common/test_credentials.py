import json

import pytest
from harness_logs import KEY
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLES, needs_samples

from provenance.common.credentials import mask, mask_command, mask_text, provider_keys, secret_places

OPAQUE = "f3A9c1D7e5B2a8C4d6E0"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("model=a,api_key=%s,max_tokens=5", "hunter2"),
        ("pretrained=a,token=%s", "hunter2"),
        ("OPENAI_API_KEY=%s python run.py", "hunter2"),
        ("password='%s' user=me", "two words, a comma"),
        ('Client(api_key = "%s")', "hunter2"),
        ("{'api_key': '%s'}", "hunter2"),
        ('header={"Authorization": "%s"}', "Bearer hunter2"),
        ('{\\"apiKey\\": \\"%s\\"}', "hunter2"),
        ("Authorization: Token %s", "hunter2"),
        ("x-api-key: %s", "hunter2"),
        ("x-api-key:%s", "hunter2"),
        ("PGPASSWORD=%s psql", "hunter2"),
        ("run --api-key\t %s --verbose", "hunter2"),
        ("https://%s@example.invalid/a.git", "me:p@ss"),
        ("https://%s@example.invalid/a.git", OPAQUE),
        ("redis://%s@localhost", ":hunter2"),
        ("https://example.invalid/v1?key=%s&alt=json", OPAQUE),
        ("https://example.invalid/a?X-Amz-Signature=%s", OPAQUE),
        ("together_key=%s", OPAQUE),
        ("it was %s, I think", KEY),
        ("sent Bearer %s", OPAQUE),
    ],
)
def test_a_secret_in_text_is_masked_and_the_rest_kept(template, secret):
    assert mask_text(template % secret) == template % "***"


@pytest.mark.parametrize(
    "text",
    [
        "eos_token=</s>,pad_token=<|endoftext|>,max_tokens=512,tokenizer=org/name-2026-v1.5b",
        "eos_token=reserved0special1token2",
        "git@github.com:org/repo.git",
        "ssh://git@example.invalid/repo.git",
        "https://org@example.invalid/repo",
        "http://<redacted>@localhost/v1",
        "base_url=http://localhost:8000,contact=me@example.invalid",
        "api_key=EMPTY,token=True,password=${PASSWORD},secret=",
        "Authorization: Bearer $TOKEN",
        "api_key_env=OPENAI_API_KEY",
        "metric_key=exact_match_at_10",
        f"cache_key={OPAQUE}",
        "The secret: stairs. The key: patience.",
        "sk-learn-compatible-estimators-v2 and AKIAIOSFODNN7EXAMPLE",
        "the Bearer responsibilities-and-rights clause",
    ],
)
def test_ordinary_text_is_kept(text):
    assert mask_text(text) == text
    assert provider_keys(text) == []


@pytest.mark.parametrize(
    ("value", "masked", "place"),
    [
        ({"args": {"apiKey": "a"}}, {"args": {"apiKey": "***"}}, "args.apiKey"),
        ({"api_keys": {"one": "a"}}, {"api_keys": {"one": "***"}}, "api_keys.one"),
        ({"api_keys": ["a"]}, {"api_keys": ["***"]}, "api_keys[0]"),
        ({"token": OPAQUE}, {"token": "***"}, "token"),
        ({"azure_key": OPAQUE}, {"azure_key": "***"}, "azure_key"),
        ({"password": 12345678}, {"password": "***"}, "password"),
        ({"argv": ["--token", "a"]}, {"argv": ["--token", "***"]}, "argv[1]"),
        ({"usage": {KEY: 1}}, {"usage": {"***": 1}}, "usage"),
        ({"prompt": f"password=a {KEY}"}, {"prompt": "password=a ***"}, "prompt"),
    ],
)
def test_a_secret_in_json_is_masked_and_its_place_named(value, masked, place):
    assert mask(value) == masked
    assert list(secret_places(value)) == [place]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cookie", 250000),
        ("cookie", "chocolate chip"),
        ("secret", "stairs"),
        ("found_secrets", ["Hidden room", "2500000"]),
        ("authorization", "granted"),
        ("credentials", {"degree": "MD"}),
        ("needs_password", "yes"),
        ("num_api_keys", 250000),
    ],
)
def test_a_word_or_number_under_a_suspect_name_is_masked_only_as_0_1_0_did(name, value):
    assert mask({name: value}) == {name: value}
    assert "***" in repr(mask({name: value}, by_name=True))


def test_a_count_in_a_command_is_masked_only_as_0_1_0_did():
    command = ["play", "--cookie", "250000", "--secret=stairs", "cookie=7"]
    assert mask_command(command) == command
    assert mask_command(command, by_name=True) == ["play", "--cookie", "***", "--secret=***", "cookie=***"]


@pytest.mark.parametrize(
    "value",
    [
        {"cookie": f"session={OPAQUE}"},
        {"secret": "hunter2"},
        {"client_secret": "swordfish"},
        {"authorization": "Bearer swordfish"},
        {"credentials": {"password": "swordfish"}},
        {"header": "Authorization: Bearer swordfish"},
    ],
)
def test_a_secret_under_an_everyday_name_is_still_masked(value):
    assert "***" in repr(mask(value))


def test_ordinary_json_is_kept():
    value = {
        "tokenizer_pad_token": ["<|end_of_text|>", "0"],
        "token": "hello",
        "key": OPAQUE,
        "public_key": OPAQUE,
        "use_auth_token": True,
        "secrets": 3,
        "api_key": None,
        "task_hashes": {"next_token": OPAQUE},
        "score": float("nan"),
    }
    assert mask(value) == value
    assert list(secret_places(value)) == []


@pytest.mark.parametrize(
    ("command", "secret"),
    [
        (["run", "--api-key", "%s", "--n", "5"], "two words"),
        (["run", "--password=%s"], "a,b c"),
        (["run", "--model_args", "model=a,api_key=%s,n=5"], "hunter2"),
        (["env", "HF_TOKEN=%s", "run"], "hunter2"),
        (["curl", "-u", "%s"], "me:hunter2"),
        (["curl", "-H", "Authorization: Bearer %s"], "hunter2"),
        (["sh", "-c", "cd x &&\n run  --token  '%s' | tee log"], "two words"),
        (["sh", "-c", "curl -u %s localhost"], "me:hunter2"),
        (["run", "%s"], KEY),
    ],
)
def test_a_secret_in_a_command_is_masked(command, secret):
    given, shown = ([part.replace("%s", text) for part in command] for text in (secret, "***"))
    assert mask_command(given) == shown


@pytest.mark.parametrize(
    "command",
    [
        "run --max-tokens 5 --tokenizer gpt2 --eos-token </s>",
        "run --key keys/bench2026.key --use-auth-token --verbose",
        "docker run -u 1000:1000 image",
        "python -u run.py",
    ],
)
def test_an_ordinary_command_is_kept(command):
    assert mask_command(command.split()) == command.split()
    assert mask_text(command) == command


PIECES = [
    "api_key",
    "--token",
    "=",
    ": ",
    " ",
    ",",
    '"',
    "'",
    "\\",
    "://",
    "@",
    ":",
    "Bearer ",
    "a",
    KEY,
    OPAQUE,
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(st.recursive(TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=5))
def test_places_are_named_exactly_when_something_is_masked(value):
    assert bool(list(secret_places(value))) == (mask(value) != value)
    assert not provider_keys(" ".join(secret_places(value)))


@needs_samples
def test_no_real_sample_is_flagged():
    paths = list(SAMPLES.rglob("*.json"))
    assert paths
    assert [(p.name, place) for p in paths for place in secret_places(json.loads(p.read_bytes()))] == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cookie", "250,000"),
        ("cookie", "1.2M"),
        *(("cookie", amount) for amount in ("$250,000", "-1,200", "1.5Qa", "250000±300")),
        *(("secret", place) for place in ("level_3", "room-101", "found (3/5)")),
        ("first_cookie", "00:01:32"),
        ("best_cookie", "1h30m"),
        ("secrets", "12 of 20"),
        ("secret", "été"),
        ("guess_password", "0.85"),
        ("model_key", "Mixtral-8x7B-Instruct-v0.1"),
        ("model_key", "claude-3-5-sonnet-20241022"),
        ("time_to_first_token", "123.45678901234ms"),
        ("api_key", "os.environ/OPENAI_API_KEY"),
    ],
)
def test_amounts_and_names_are_kept_except_as_version_1_masked_them(name, value):
    assert (mask(value, name), mask(value, name, by_name=True)) == (value, "***")


def test_a_newer_shape_of_key_is_masked_except_by_version_1():
    key = "fw_" + "q7Rw2Lm9Xc4Vb8Nh3Jk6Tp1Z"
    assert (mask(key), mask(key, by_name=True)) == ("***", key)


def test_an_image_and_its_tag_are_no_login():
    image = f"docker://python:3.12@sha256:{'ab' * 32}"
    assert mask(image, "image") == image


def test_the_flags_of_python_and_date_take_no_login():
    assert mask_command(["python3", "-u", "bench.main:run"])[2] == "bench.main:run"
    assert mask_command(["python3", "-u", "get.py", "-u", "me:synthetic"])[4] == "***"
    assert mask_command(["launch", "-u", "me:synthetic", "--exec", "python -u a.py"])[2] == "***"
    assert mask_command(["date", "-u", "+%H:%M"])[2] == "+%H:%M"
