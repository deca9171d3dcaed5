"""S3 through obstore, with every wait bounded."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice

import obstore
from obstore.exceptions import BaseError
from obstore.store import S3Store

from .buckets import Bucket
from .errors import InputError, UnavailableError

_RANGE = 4 << 20
_RANGES_AHEAD = 4
_SMALLEST_PART = 8 << 20
_PARTS = 10_000
_UPLOAD_BYTES_IN_FLIGHT = 32 << 20
_SLOWEST_UPLOAD_RATE = 256 << 10
_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_ENDPOINTS = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT")
# Without one of these, obstore would ask the instance metadata service, and wait for it.
_OTHER_CREDENTIALS = (
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "PROV_INSTANCE_CREDENTIALS",
)


def part_size(size: int) -> int:
    """Whole MiB, and large enough for the object to fit in the parts that S3 allows."""
    return max(_SMALLEST_PART, -(-size // (_PARTS << 20)) << 20)


def _check_environment() -> None:
    """obstore panics on a value that cannot go into a request."""
    for name in (*_SECRETS, *_ENDPOINTS, "AWS_REGION", "AWS_DEFAULT_REGION"):
        value = os.environ.get(name, "")
        if not re.fullmatch(r"[!-~]*", value):
            raise InputError(f"{name} holds a space, a line ending or a character that is not ASCII.")
        if value and name in _ENDPOINTS and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./%~-]*)?", value):
            raise InputError(f"{name} must be of the form https://HOST or http://HOST:PORT.")


class S3Bucket(Bucket):
    def __init__(self, bucket: str, prefix: str) -> None:
        self._bucket, self._prefix = bucket, prefix
        setting = os.environ.get
        try:
            self._patience = timedelta(seconds=float(setting("PROV_REMOTE_TIMEOUT", "20")))
        except (ValueError, OverflowError):
            self._patience = timedelta()
        if not timedelta() < self._patience <= timedelta(days=1):
            raise InputError("PROV_REMOTE_TIMEOUT must be a number of seconds, above 0 and at most a day.")
        _check_environment()
        is_anonymous = setting("AWS_SKIP_SIGNATURE", "").lower() in ("true", "1")
        if not (all(map(setting, _SECRETS[:2])) or is_anonymous or any(map(setting, _OTHER_CREDENTIALS))):
            raise UnavailableError(
                f"No credentials for s3://{bucket}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; "
                "docs/remotes.md lists the other ways."
            )
        self._store = self._connect(self._patience)

    def _connect(self, patience: timedelta) -> S3Store:
        with self._asking():
            return S3Store(
                self._bucket,
                prefix=self._prefix or None,
                client_options={
                    # An endpoint that the user spelled with http:// is meant as such.
                    "allow_http": True,
                    "connect_timeout": self._patience,
                    "read_timeout": patience,
                    "timeout": 30 * patience,
                },
                retry_config={"max_retries": 4, "retry_timeout": self._patience},
            )

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # The class of a panic in obstore's Rust code cannot be imported.
            if (
                not isinstance(error, BaseError | OSError | ValueError)
                and type(error).__name__ != "PanicException"
            ):
                raise
            raise UnavailableError(f"Cannot use s3://{self._bucket}: {_cause(error)}") from None

    def sizes(self, folder: str) -> dict[str, int]:
        with self._asking():
            found = obstore.list_with_delimiter(self._store, folder or None)["objects"]
        return {item["path"].rpartition("/")[2]: item["size"] for item in found}

    def get(self, key: str, start: int, end: int) -> Iterator[bytes]:
        def fetch(offset: int) -> bytes:
            with self._asking():
                return obstore.get_range(
                    self._store, key, start=offset, end=min(end, offset + _RANGE)
                ).to_bytes()

        offsets = iter(range(start, end, _RANGE))
        with ThreadPoolExecutor(_RANGES_AHEAD) as pool:
            ahead = deque(pool.submit(fetch, offset) for offset in islice(offsets, _RANGES_AHEAD))
            while ahead:
                chunk = ahead.popleft().result()
                ahead.extend(pool.submit(fetch, offset) for offset in islice(offsets, 1))
                yield chunk

    def put(self, key: str, chunks: Iterable[bytes], size: int) -> None:
        part = part_size(size)
        if size <= 3 * _SMALLEST_PART:
            data = b"".join(chunks)
            with self._asking():
                obstore.put(self._uploader(size), key, data, use_multipart=False)
            return
        own_failure: list[BaseException] = []

        def watched() -> Iterator[bytes]:
            try:
                yield from chunks
            except BaseException as failure:
                own_failure.append(failure)
                raise

        try:
            with self._asking():
                at_once = max(1, _UPLOAD_BYTES_IN_FLIGHT // part)
                obstore.put(self._uploader(part), key, watched(), chunk_size=part, max_concurrency=at_once)
        except Exception:
            # A failure of our own reading must not be reported as the server's.
            if own_failure:
                raise own_failure[0] from None
            raise

    def _uploader(self, size: int) -> S3Store:
        """The wait for a response includes sending the request, so a large one needs longer."""
        extra = timedelta(seconds=size // _SLOWEST_UPLOAD_RATE) * (self._patience / timedelta(seconds=20))
        return self._connect(self._patience + extra) if extra else self._store

    def delete(self, key: str) -> None:
        with self._asking():
            obstore.delete(self._store, key)


def _cause(error: BaseException) -> str:
    said = str(error)
    for secret in filter(None, map(os.environ.get, _SECRETS)):
        said = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", said)
    code = re.search(r"<Code>(\w+)</Code>", said)
    causes = {
        r"SignatureDoesNotMatch|InvalidAccessKeyId|AccessDenied|ExpiredToken|403 Forb|401 Unauth": (
            "the credentials were rejected, or lack permission"
        ),
        r"NoSuchBucket": "there is no such bucket",
        r"NoSuchKey|404 Not Found": "a key went while it was being read; retry",
        r"(?i)timed? ?out\b(?!:)": "the server did not answer in time (PROV_REMOTE_TIMEOUT)",
        r"(?i)connection ?refused|ConnectError|dns error": "the server is unreachable",
        r"(?i)connection ?(reset|closed)|broken ?pipe|Incomplete|UnexpectedEof": "the connection was lost",
    }
    for pattern, cause in causes.items():
        if re.search(pattern, said):
            return f"{cause}{f' ({code[1]})' if code else ''}."
    return re.sub(r"(?<=://)[^/\s]*@", "", said.partition("\n")[0][:400])
