"""Recognising API keys and passwords, to keep them out of claims and releases.

`by_name` masks as 0.1.0 did: whatever stands under a name such as `cookie`, even a count or a word. The
records of version-1 readers were made that way, so what it masks must never change.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal

from .names import words

MASK = "***"

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:api_?keys?|secrets?|(?:pg)?password|mysql_pwd|passwd|passphrase|authorization|credentials?|cookie"
    r"|(?:secret|access|private|subscription|account|auth|openai|anthropic|hf|wandb)_key"
    r"|(?:access|auth|authorization|api|bearer|session|refresh|hf|hub|github|gh|gitlab|id|private)_token)$"
)
# Games have secrets and cookies, and studies have credentials. Under these names a word or number is none.
_EVERYDAY_NAME = re.compile(r"(?:^|_)(?:secrets?|authorization|credentials?|cookie)$")
_SERVICE_NAME = re.compile(
    r"(?:^|_)(?:client|api|app|aws|jwt|oauth|webhook|signing|shared|consumer|session|auth|token|key)_[a-z]+$"
)
_TASK_NAME = re.compile(r"(?i)(?:password|secret|cookie)s?$")
_WORDS = re.compile(r"(?!Bearer |Basic |Token )(?:(?:[A-Z]?[a-z]{1,19}|[A-Z]{1,19})(?:[ _,.!?'-]+|$))++")
_NUMBER = re.compile(r"[-+]?\d{1,15}(?:\.\d+)?(?:[eE][-+]?\d+)?%?")
# Such as `$250,000`, `1.2M`, `found (3/5)` and `level_3`. Letters come after digits only as a unit.
_AMOUNTS_AND_WORDS = re.compile(
    r"(?!Bearer |Basic |Token )[-+~$€£]?(?:(?:\d{1,15}(?:[kKMBTs%]|[QS][a-z]|ms|h\d\d?m|(?::\d\d){1,2})?"
    r"|[^\W\d_][^\W\d_A-Z]{0,19})(?:[ ,./()±]+|$))++|[A-Za-z]{1,4}|\d{1,3}(?:_\d{3})+"
    r"|(?i:level|room|stage|floor|world|area|zone)[_-]\d{1,3}"
)
_FRACTION = re.compile(r"[01]\.\d+|\d{1,3}(?:\.\d+)?%|\d{1,4}/\d{1,4}")
_VARIABLE_NAME = re.compile(r"(?:os\.environ/|env:|\$\{)?(?:[A-Z]+_)+(?:KEY|TOKEN|SECRET|PASSWORD)(?::-\})?")
# A part of a name such as `Mixtral-8x7B-Instruct-v0.1` seldom changes between letters and digits.
_NAME_PART = re.compile(r"(?:[A-Z]?[a-z]++|[A-Z]++|\d++){0,4}")
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SWITCH = re.compile(
    r"(?i)yes|no|on|off|required|optional|enabled|disabled|unset|not[-_ ]set|unknown|n/a|\d{1,3}"
)
_COUNT_NAME = re.compile(r"(?:n|num|max|min|total|count)_")
_COUNT_DIGITS = 6
# Tokenizers have tokens too, and tables have keys, so these names count only with a long opaque value.
_AMBIGUOUS_NAME = re.compile(r"token|auth|sig|x_(?:amz|goog)_signature|\w+_(?:token|key)")
_AMBIGUOUS_SETTING = re.compile(r"key|signature")
_ORDINARY_NAME = re.compile(
    r"(?:^|_)(?:(?:public|pub|cache|sort|primary|idempotency|object|s3|run|task|sample|answer)_key"
    r"|(?:eos|bos|eot|pad|unk|sep|cls|mask|stop|end|start|page)_token)$"
)
# Prompts talk about passwords without holding any.
_PROMPT_NAME = re.compile(r"(?:^|_)(?:template|prompt|instructions?|system_message)$")
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=%.~-]{16,}", re.ASCII)
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]*\d{0,4}[a-z]?|[A-Z]+\d{0,4}")
_PLACEHOLDER = re.compile(
    r"(?i)(?:Bearer |Basic |Token )?(?:\**|x+|empty|none|null|true|false|dummy|not[-_]needed"
    r"|sk-no-key-required|\W?redacted\W?|\$\{?\w+\}?|<[^>]*>)"
)
_SETTING = re.compile(
    r"""(?<![\w-])(?:(?P<option>--[\w-]{3,60})\s+(?!--)|(?P<name>[\w-]{3,60})"""
    r"""(?:(?P<equals> ?= ?(?=["'])|=)|\\?["']: ?(?=\\?["'])|(?P<colon>: ?(?=["'])|: |(?<=[Kk]ey):)))"""
)
_VALUE = re.compile(
    r"""\\"([^"\\]*)\\"|"((?:[^"\\]|\\.)*+)"|'([^']*)'|["']?(?:Bearer |Basic |Token )?([^\s,&;"']+)"""
)
_HEADER_NAME = re.compile(r"(?i)(?:[\w-]*-)?(?:api-?key|authorization)")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s\"'?#,]{1,2000}(?=@)")
# As curl takes it. Two numbers are a user and a group, as Docker takes them.
_LOGIN = re.compile(r"""(?!\d+:\d+(?!\S))[^\s:"'$]*:[^\s"']+""")
_LOGIN_OPTION = re.compile(rf"""((?<!\S)(?:-u|--user)[ =]["']?){_LOGIN.pattern}""")
_FIRST_KEY_SHAPES = (
    r"sk-[\w-]{20,}",
    r"hf_[A-Za-z0-9]{30,}",
    r"gh[pousr]_[A-Za-z0-9]{30,}",
    r"github_pat_\w{30,}",
    r"glpat-[\w-]{20,}",
    r"gsk_[A-Za-z0-9]{40,}",
    r"xai-[A-Za-z0-9]{40,}",
    r"AIza[\w-]{35}",
    r"A[KS]IA[A-Z0-9]{16}\b",
    r"xox[abpr]-[\w-]{20,}",
)
KEY_SHAPES = (
    *_FIRST_KEY_SHAPES,
    r"sk_(?:live_)?[A-Za-z0-9]{40,}",  # ElevenLabs, Novita, Stripe
    r"gsk_[A-Za-z0-9]{30,39}",  # Groq's and xAI's, wrapped by a terminal
    r"xai-[A-Za-z0-9]{30,39}",
    r"vck_[A-Za-z0-9]{40,}",  # Vercel's AI Gateway
    r"csk-[a-z0-9]{40,}",  # Cerebras
    r"pplx-[A-Za-z0-9]{40,}",  # Perplexity
    r"r8_[A-Za-z0-9]{37}",  # Replicate
    r"nvapi-[\w-]{60,}",  # NVIDIA
    r"fw_[A-Za-z0-9]{22,}",  # Fireworks
    r"tgp_v1_[\w-]{40,}",  # Together
    r"ABSK[A-Za-z0-9+/]{100,}",  # Amazon Bedrock
    r"bedrock-api-key-[A-Za-z0-9+/]{100,}",
    r"ya29\.[\w.-]{60,}",  # Google Cloud and Vertex
    r"dapi[0-9a-f]{32}(?:-\d)?",  # Databricks
    r"wandb_v1_\w{60,}",  # Weights & Biases
    r"lsv2_(?:pt|sk)_[0-9a-f]{32}_[0-9a-f]{10}",  # LangSmith
    r"tvly-[\w-]{30,}",  # Tavily
    r"e2b_[0-9a-f]{40}",  # E2B
    r"dtn_[0-9a-f]{64}",  # Daytona
    r"rpa_[A-Za-z0-9]{40,}",  # RunPod
    r"hf_oauth_[\w.-]{30,}",  # Hugging Face, for a login and for an organisation
    r"api_org_[A-Za-z]{34}",
    r"jina_[0-9a-f]{32}[\w-]{20,}",  # Jina
    r"pcsk_[A-Za-z0-9]{5,7}_[A-Za-z0-9]{50,}",  # Pinecone
    r"AQ\.Ab[\w-]{40,}",  # Google's newer keys
    r"LLM\|\d{12,20}\|[\w-]{20,}",  # Meta's Llama API
)
AZURE_MARK = "JQQJ9"
AZURE_KEY = rf"(?<![A-Za-z0-9]{{8}})[A-Za-z0-9]{{52}}{AZURE_MARK}[9DH][A-Za-z0-9]{{26}}"
"""Its fixed text is in the middle."""
_KEY_SHAPE = re.compile("|".join((*KEY_SHAPES, AZURE_KEY)), re.ASCII)
LONG_SK_START = r"sk-(?:proj|ant|svcacct|admin|or-v1)-"
EXACT_KEY = (
    r"(?:hf_(?!(?:[A-Z]?[a-z]{2,}+)++[A-Z]{0,3}(?![A-Za-z]))[A-Za-z]{34}"  # But no class's name.
    r"|gh[pousr]_[A-Za-z0-9]{36}|gsk_[A-Za-z0-9]{52}|xai-[A-Za-z0-9]{80}|sk-[A-Za-z0-9]{48}"
    r"|AIzaSy[\w-]{33})(?![A-Za-z0-9]|[\w-]{60})"
    rf"|{LONG_SK_START}|github_pat_|wandb_v1_"
)
"""Starts that do not occur by chance, so they count after a hyphen too, as in pytest's `[gpt2-hf_…]`."""
_PROVIDER_KEY = re.compile(rf"(?:(?<![\w-])|(?<=[_-])(?={EXACT_KEY}))(?:{_KEY_SHAPE.pattern})", re.ASCII)
_FIRST_PROVIDER_KEY = re.compile(rf"(?<![\w-])(?:{'|'.join(_FIRST_KEY_SHAPES)})", re.ASCII)
_BEARER = re.compile(r"(?<=Bearer )[\w.~+/=-]{16,}")
_SUSPECT = re.compile(
    r"key|secret|passw|passphrase|auth|credential|cookie|token(?!s)|sig|@|sk[-_]|hf_|gh[pousr]_|_pat_|glpat"
    r"|aiza|a[ks]ia|xox|xai-|bearer|-u[ =]|--user"
    r"|pplx-|r8_|nvapi-|fw_|tgp_v1|absk|ya29|dapi|wandb_v1|lsv2_|tvly-|e2b_|dtn_|rpa_"
    r"|api_org_|jina_|aq\.ab|jqqj9|vck_|llm\|"
)


@lru_cache(maxsize=4096)
def _meaning(name: str, typed: bool = False) -> Literal["secret", "ambiguous", "prompt", "plain"]:
    """`typed` is for a name in a command, a URL or a `name=value` setting, as against a JSON key."""
    snake = "_".join(words(name))
    if _SECRET_NAME.search(snake) or (typed and snake == "token"):
        return "secret"
    if _AMBIGUOUS_NAME.fullmatch(snake) or (typed and _AMBIGUOUS_SETTING.fullmatch(snake)):
        return "plain" if _ORDINARY_NAME.search(snake) else "ambiguous"
    return "prompt" if _PROMPT_NAME.search(snake) else "plain"


def _is_wordy(value: str) -> bool:
    """Such as `exact_match_at_10` or `keys/bench2026.key`."""
    return all(len(part) < 20 and _PLAIN_WORD.fullmatch(part) for part in re.split(r"[_/.-]", value))


def _is_opaque(value: str) -> bool:
    return bool(_OPAQUE.fullmatch(value)) and not _is_wordy(value)


def is_name(value: str) -> bool:
    """Such as a model's or a task's, or a measurement."""
    parts = re.split(r"[_/.-]", value)
    is_made_of_words = all(len(part) < 20 and _NAME_PART.fullmatch(part) for part in parts)
    return len(parts) > 1 and is_made_of_words and not re.search(UUID, value.lower())


def _is_ordinary(name: str, value: str) -> bool:
    """Whether a value is plainly no secret, though its name could be one's."""
    snake = "_".join(words(name))
    forms = [_SWITCH, _FRACTION, _VARIABLE_NAME]
    if _EVERYDAY_NAME.search(snake) and not _SERVICE_NAME.search(snake):
        forms += [_NUMBER, _WORDS, _AMOUNTS_AND_WORDS]
    elif _COUNT_NAME.match(snake) or (snake == "token" and len(value) <= _COUNT_DIGITS):
        forms.append(_NUMBER)
    return any(form.fullmatch(value) for form in forms)


def _is_secret(name: str, value: str, *, typed: bool, by_name: bool) -> bool:
    meaning = _meaning(name, typed)
    if meaning == "secret":
        return not _PLACEHOLDER.fullmatch(value) and (by_name or not _is_ordinary(name, value))
    return meaning == "ambiguous" and _is_opaque(value) and (by_name or not is_name(value))


def is_real_key(key: str) -> bool:
    return not (_is_wordy(key) or key.endswith("EXAMPLE") or "xxxxxxxx" in key.lower())


def provider_keys(text: str) -> list[str]:
    """What has the very shape of some provider's key, and so is one even in the middle of prose."""
    return list(filter(is_real_key, _PROVIDER_KEY.findall(text))) if _KEY_SHAPE.search(text) else []


def _mask_login(login: re.Match[str], by_name: bool) -> str:
    """A user name alone, as in `ssh://git@host`, is no secret. A token can stand in its place."""
    if not by_name and login.string.startswith("@sha256:", login.end()):
        return login[0]  # An image and its tag.
    user, _, password = login[0].partition(":")
    return MASK if _is_opaque(user) or not _PLACEHOLDER.fullmatch(password) else login[0]


def _mask_keys(text: str, by_name: bool) -> str:
    for pattern in (_FIRST_PROVIDER_KEY if by_name else _PROVIDER_KEY, _BEARER):
        text = pattern.sub(lambda key: MASK if is_real_key(key[0]) else key[0], text)
    return _URL_LOGIN.sub(lambda login: _mask_login(login, by_name), text)


def mask_text(text: str, *, by_name: bool = False) -> str:
    """Text with the secrets in its URLs, headers, options and `name=value` settings replaced."""
    if not _SUSPECT.search(text.lower()):
        return text
    text = _LOGIN_OPTION.sub(rf"\1{MASK}", _mask_keys(text, by_name))
    parts, done = [], 0
    for setting in _SETTING.finditer(text):
        name, typed = setting["option"] or setting["name"], bool(setting["option"] or setting["equals"])
        if setting.start() < done or _meaning(name, typed) not in ("secret", "ambiguous"):
            continue
        if not (found := _VALUE.match(text, setting.end())):
            continue
        start, end = found.span(found.lastindex or 0)
        value = text[start:end]
        # After a bare colon it may be prose, such as "the secret: stairs".
        is_prose = setting["colon"] and found[4] and not (_HEADER_NAME.fullmatch(name) or _is_opaque(value))
        # The value follows its scheme, as in `Authorization: Bearer abc`.
        has_scheme = text.endswith(("Bearer ", "Basic ", "Token "), 0, start)
        if not is_prose and _is_secret(name, value, typed=typed, by_name=by_name or has_scheme):
            parts += [text[done:start], MASK]
            done = end
    return "".join(parts) + text[done:]


def mask(value: Any, name: str = "", *, by_name: bool = False) -> Any:
    """A JSON value with every secret in it replaced."""
    meaning = _meaning(name)
    if isinstance(value, str):
        if meaning == "prompt":
            return _mask_keys(value, by_name)
        if meaning != "plain" and _is_secret(name, value, typed=False, by_name=by_name):
            return MASK
        return mask_text(value, by_name=by_name)
    if isinstance(value, dict):
        # What stands under `api_keys` is a key, and under `task_hashes` a hash, whatever it is called.
        inherits = meaning == "secret" or name.endswith("_hashes")
        masked = {}
        for key, item in value.items():
            # A password under `credentials` is judged as a password.
            keeps_own_name = not inherits or (not by_name and meaning == _meaning(key) == "secret")
            if name == "scores" and not by_name and isinstance(item, dict) and _TASK_NAME.search(key):
                keeps_own_name = False
            # A harness repeats the name of a task, which may be `password`.
            if not by_name and key in ("name", "alias") and str(item).lstrip(" -") == name:
                keeps_own_name = True
            item = mask(item, key if keeps_own_name else name, by_name=by_name)
            masked[mask_text(key, by_name=by_name)] = item
        return masked
    if isinstance(value, list):
        if meaning == "plain" and all(isinstance(item, str) for item in value):
            return mask_command(value, by_name=by_name)
        return [mask(item, name, by_name=by_name) for item in value]
    # lm-eval turns a password of digits into a number. Small numbers are counts.
    if meaning == "secret" and type(value) is int and value >= 100_000:
        return MASK if by_name or not _is_ordinary(name, str(value)) else value
    return value


def mask_command(command: Sequence[str], *, by_name: bool = False) -> list[str]:
    # Python's own `-u` takes no value, and `module:function` may follow it.
    programs = [program for program, flag in pairwise(["", *command]) if flag in ("-u", "--user")]
    is_python = len(programs) == 1 and re.fullmatch(r"(?:\S*/)?python[\d.]*", programs[0])

    def shown(before: str, argument: str) -> str:
        is_value = before.startswith("-") and "=" not in before and not argument.startswith("--")
        is_login = before in ("-u", "--user") and bool(_LOGIN.match(argument))
        # `date -u` takes a format.
        is_login = is_login and (by_name or not (is_python or argument.startswith("+%")))
        if is_value and (is_login or _is_secret(before, argument, typed=True, by_name=by_name)):
            return MASK
        # Here the argument's end is the value's, whatever spaces and commas it holds.
        name, _, value = argument.partition("=")
        if re.fullmatch(r"--[\w-]+", name) and _is_secret(name, value, typed=True, by_name=by_name):
            return f"{name}={MASK}"
        return mask_text(argument, by_name=by_name)

    return [shown(before, argument) for before, argument in zip(["", *command], command, strict=False)]


def secret_places(value: Any, place: str = "", name: str = "") -> Iterator[str]:
    """Where a JSON value holds secrets, such as `config.model_args`."""
    return _differences(value, mask(value, name), place)


def _differences(value: Any, masked: Any, place: str) -> Iterator[str]:
    if masked is value or masked == value:
        return
    if isinstance(value, dict) and value.keys() == masked.keys():
        for key, item in value.items():
            yield from _differences(item, masked[key], f"{place}.{key}" if place else key)
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from _differences(item, masked[number], f"{place}[{number}]")
    else:
        yield place or "the top level"


def key_places(value: Any, place: str) -> Iterator[tuple[str, str]]:
    """Each provider's key in a JSON value of free text, and where it is."""
    if isinstance(value, str):
        yield from ((key, place) for key in provider_keys(value))
    elif isinstance(value, dict):
        for name, item in value.items():
            if isinstance(item, str | dict | list):
                yield from key_places(item, f"{place}.{name}")
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from key_places(item, f"{place}[{number}]")
