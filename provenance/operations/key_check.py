"""Stopping stored files that hold a provider's key from leaving the store."""

import re
from collections.abc import Collection, Iterable, Mapping

from provenance.common.key_search import KeySearch, find_keys, fingerprint
from provenance.store import RefusedError, Source, Stream

_KEYS_SHOWN = 10
_HEX = re.compile(r"[0-9a-f]{12,64}")


class AllowedKeys:
    """Keys that are known to be fake, each given as itself, by its fingerprint or by its file's digest."""

    def __init__(self, given: Iterable[str]) -> None:
        texts = [text.strip() for text in given]
        digests = [text.lower().removeprefix("sha256:") for text in texts]
        self._prefixes = (*filter(_HEX.fullmatch, digests), *map(fingerprint, texts))

    def covers(self, digest_or_fingerprint: str) -> bool:
        return digest_or_fingerprint.startswith(self._prefixes)


def refuse_keys(
    source: Source,
    files: Mapping[str, str],
    allowed: AllowedKeys,
    texts: Mapping[str, bytes] | None = None,
    records: Collection[str] = (),
) -> list[str]:
    """Raise if a key is or may be in these files (names by digest) or texts (by name). Returns warnings.

    `records` are those of the files that cannot be left out.
    """
    wanted = [digest for digest in files if not allowed.covers(digest)]
    readings = source.scan(wanted, lambda digest, stream: find_keys(stream, files[digest]))
    searches: list[tuple[str, str | None, KeySearch]] = [
        (files[digest], digest, readings[digest].seen) for digest in wanted if readings[digest].seen
    ]
    searches += [(name, None, find_keys(Stream.of(text))) for name, text in (texts or {}).items()]
    lines, warnings = [], []
    for name, digest, search in sorted(searches, key=lambda searched: searched[0]):
        withhold = f"Leave the file out with --withhold {digest}. " if digest else ""
        if digest in records:
            withhold = "All its versions are published, so record it again under another name. "
        if search.hidden and digest:
            lines.append(
                f"{name} could not be searched for keys in full: {search.hidden[0]}. {withhold}"
                f"If you know that it holds none: --allow-key {digest}"
            )
        elif search.unread:
            warnings.append(f"{name} was not searched for keys in full: {search.unread[0]}.")
        for key in search.keys:
            if not allowed.covers(key.fingerprint):
                place = f"{name}, in {key.member}," if key.member else name
                lines.append(
                    f"{place} holds what looks like a key ({key.start}...). {withhold}"
                    f"If the key is fake: --allow-key {key.fingerprint}"
                )
    if lines:
        more = [f"And {len(lines) - _KEYS_SHOWN} more."] if len(lines) > _KEYS_SHOWN else []
        closing = "Nothing was published. Revoke any key that is real."
        raise RefusedError("\n".join([*lines[:_KEYS_SHOWN], *more, closing]))
    return warnings
