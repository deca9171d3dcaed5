"""An authentic bundle: its files against the signed listings, and its contents."""

import json
import os
import stat
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from provenance.common import limits
from provenance.model.entries import Excluded, Reinstated
from provenance.model.history import History
from provenance.store import (
    MISSING,
    WITHHELD,
    Entry,
    InputError,
    Look,
    MemoryLedger,
    Reading,
    RefusedError,
    Source,
    Stream,
    scan_files,
    sha256,
)
from provenance.verifier.policy import Policy, from_sources

from . import layout
from .envelope import Statement
from .layout import ENVELOPE, INVENTORY, LEDGER, LISTINGS, OBJECTS, PAGE, SHARED, is_safe_path

STATES = ("qualified", "refused", "excluded")

_LISTING_LINE_BYTES = 200


class BundleSource(Source):
    """A bundle's objects, and those that its reader gets elsewhere in place of withheld ones."""

    def __init__(self, bundle: "Bundle", withheld: Collection[str]) -> None:
        self._bundle = bundle
        self.own = {d: name for name, d in bundle.expected().items() if name.startswith((OBJECTS, SHARED))}
        self.withheld = withheld
        self.paths: dict[str, Path] = {}
        self.held: dict[str, bytes] = {}
        self.external: Callable[[set[str], Look | None], dict[str, Reading]] | None = None
        """Scans those of the objects that the release says are elsewhere."""

    def scan(self, digests: Collection[str], look: Look | None = None) -> dict[str, Reading]:
        names = {self.own[digest]: digest for digest in digests if digest in self.own}
        self._bundle.is_sound |= dict.fromkeys(names, False)
        readings = self._bundle.scan(names, look)
        self._bundle.is_sound |= {name: reading.state == "ok" for name, reading in readings.items()}
        found = {names[name]: reading for name, reading in readings.items()}
        found |= scan_files({d: self.paths[d] for d in digests if d in self.paths and d not in found}, look)
        for digest in {digest for digest in digests if digest in self.held} - found.keys():
            data = self.held[digest]
            found[digest] = Reading("ok", len(data), look(digest, Stream.of(data)) if look else None)
        rest = set(digests) - found.keys()
        found |= {digest: WITHHELD if digest in self.withheld else MISSING for digest in rest}
        return found | (self.external(rest, look) if self.external else {})


@dataclass
class Contents:
    runs: dict[str, dict[str, Any]]
    """By id: the `state` that the publisher gives it, its `reasons`, and the files of its `policy`."""
    withdrawn: dict[str, str]
    external: dict[str, str]
    ledger: MemoryLedger
    source: BundleSource
    withdrawals: MemoryLedger
    """The exclusions and reinstatements of the withdrawn runs. Bundles of prov 0.1.0 have none."""
    external_sizes: dict[str, int] | None
    """By digest, also of the files in external folders. Bundles of prov 0.1.0 have none."""
    once_published: dict[str, set[str]]
    policy_warnings: list[str]
    """Where the publisher's store or earlier release asked more, which a reader cannot work out."""
    absent_groups: dict[str | None, list[list[str]]]
    once_withheld: set[str]
    withdrawn_groups: list[str | None]


@dataclass
class Bundle:
    """An authentic release on disk. A subclass reads one from the web."""

    statement: Statement
    files: dict[str, Path] = field(default_factory=dict)
    listed: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """Why it is not intact."""
    warnings: list[str] = field(default_factory=list)
    taken_down: dict[str, str] = field(default_factory=dict)
    """By digest, why its site no longer has an object."""
    is_sound: dict[str, bool] = field(default_factory=dict)
    """For each file that has been asked for, whether it was there and as signed."""
    sees_extra_files: bool = True
    _policies: dict[tuple[str, ...], Policy] = field(default_factory=dict)

    def path(self, name: str, limit: int) -> Path | None:
        return self.files.get(name)

    def scan(self, names: Collection[str], look: Look | None) -> dict[str, Reading]:
        """No two of the names may have the same digest."""
        found = scan_files(
            {self.listed[name]: self.files[name] for name in names if name in self.files}, look
        )
        return {name: found.get(self.listed[name], MISSING) for name in names}

    def faults(self, names: Collection[str]) -> list[str]:
        if not (wrong := [name for name in names if self.scan([name], None)[name].state != "ok"]):
            return []
        from .faults import describe

        return describe(wrong, self.files, self.listed)

    def expected(self) -> dict[str, str]:
        """The listed files, less those that were taken down."""
        return {n: d for n, d in self.listed.items() if not (n.startswith(SHARED) and d in self.taken_down)}

    def compare(self, *, every_file: bool = True) -> None:
        """Add to `problems`, for every file or only those that were asked for. None is read twice."""
        names = self.expected() if every_file else self.is_sound
        if every_file:
            self.problems += [f"{n} is extra." for n in sorted(self.files.keys() - {*self.listed, ENVELOPE})]
        try:
            self.problems += self.faults([name for name in names if not self.is_sound.get(name)])
        except RefusedError as error:
            self.problems.append(str(error))

    def read(self, name: str, limit: int = limits.MANIFEST_BYTES) -> bytes:
        if name not in self.listed:
            raise RefusedError(f"{name} is missing.")
        self.is_sound[name] = False
        if (path := self.path(name, limit)) is None:
            raise RefusedError(f"{name} is missing.")
        if path.stat().st_size > min(limit, self.statement.bytes):
            raise RefusedError(f"{name} was changed, or is over the limit for its size.")
        if sha256(data := path.read_bytes()) != self.listed[name]:
            from .faults import line_endings

            raise RefusedError(f"{name} was changed.{line_endings(path, self.listed[name])}")
        self.is_sound[name] = True
        return data

    def read_listings(self) -> None:
        """If they are not as signed, that is a problem, and nothing is listed."""
        # This file is not signed, since hosts and copies leave out names that begin with a dot.
        attributes = self.files.get(layout.GIT_ATTRIBUTES)
        if attributes and read_file(attributes, 100) == layout.KEEP_LINE_ENDINGS:
            del self.files[layout.GIT_ATTRIBUTES]
        try:
            _read_listings(self)
        except RefusedError as error:
            self.problems.append(str(error))
            self.listed.clear()

    def policy(self, paths: Sequence[str]) -> Policy:
        if (key := tuple(paths)) not in self._policies:
            texts = [self.read(path).decode(errors="replace") for path in paths]
            try:
                self._policies[key] = from_sources(texts, "A policy in the bundle")
            except InputError as error:
                raise RefusedError(str(error)) from None
        return self._policies[key]

    def contents(self) -> Contents:
        inventory, ledger = self.read(INVENTORY), self.read(LEDGER)
        try:
            raw = json.loads(inventory)
            runs = {run["id"]: run for run in raw["runs"]}
            texts = [run["reasons"] + run["policy"] + [run["id"]] for run in runs.values()]
            if not all(isinstance(text, str) for group in texts for text in group):
                raise ValueError("a run is not described in text")
            if not 0 < len(runs) == len(raw["runs"]) or any(
                run["state"] not in STATES for run in runs.values()
            ):
                raise ValueError("it must list at least one run, each once and with a known state")
            return Contents(
                runs,
                {str(run["id"]): run["reason"] for run in raw["withdrawn"] if run["reason"].strip()},
                {str(digest): str(url) for digest, url in raw["external"].items()},
                MemoryLedger(Entry.parse_foreign(line, "") for line in ledger.splitlines()),
                BundleSource(self, {*map(str, raw["withheld"]), *self.taken_down}),
                MemoryLedger(entry for run in raw["withdrawn"] for entry in _withdrawal(run, runs)),
                {d: int(size) for d, size in raw["external_sizes"].items()}
                if "external_sizes" in raw
                else None,
                {str(r["id"]): {*map(str, r["published"])} for r in raw["withdrawn"] if "published" in r},
                [*map(str, raw.get("policy_warnings", ()))],
                {g["group"]: [[*map(str, p)] for p in g["policies"]] for g in raw.get("absent_groups", ())},
                {*map(str, raw.get("once_withheld", ()))},
                [str(run["group"]) if run.get("group") else None for run in raw["withdrawn"]],
            )
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError) as error:
            raise RefusedError(f"{INVENTORY} or {LEDGER} is malformed: {error}.") from None


def _withdrawal(run: dict[str, Any], released: Collection[str]) -> list[Entry]:
    """Raises ValueError unless the entries exclude this run and do nothing else: an import takes them in."""
    entries = [Entry.parse_foreign(text.encode(), "") for text in run.get("entries", ())]
    history = History(MemoryLedger(entries), str(run["id"]))
    decisions = history.of_kind(Excluded) + history.of_kind(Reinstated)
    if entries and (len(decisions) < len(entries) or not history.excluded or history.id in released):
        raise ValueError(f"the withdrawal of {history.id} is not just an exclusion of a run that is left out")
    return entries


def read_file(path: Path, limit: int) -> bytes | None:
    is_usable = path.is_file() and not path.is_symlink() and path.stat().st_size <= limit
    return path.read_bytes() if is_usable else None


def open_folder(folder: Path, statement: Statement) -> Bundle:
    bundle = Bundle(statement)
    try:
        _walk(folder, bundle)
    except RefusedError as error:
        return Bundle(statement, problems=[str(error)])
    bundle.read_listings()
    return bundle


def _walk(top: Path, bundle: Bundle) -> None:
    folders, seen = [""], 0
    while folders:
        prefix = folders.pop()
        for entry in list(os.scandir(top / prefix)):
            name, mode = prefix + entry.name, entry.stat(follow_symlinks=False).st_mode
            if (seen := seen + 1) > limits.BUNDLE_MEMBERS:
                raise RefusedError(f"A bundle may have at most {limits.BUNDLE_MEMBERS:,} members.")
            if stat.S_ISREG(mode):
                bundle.files[name] = Path(entry.path)
            elif not stat.S_ISDIR(mode):
                bundle.problems.append(f"{name} is a link or a special file.")
            elif is_safe_path(name):
                folders.append(f"{name}/")
            else:
                bundle.problems.append(f"{name}/ is extra.")


def _read_listings(bundle: Bundle) -> None:
    subjects = bundle.statement.subjects
    if subjects.keys() != set(LISTINGS):
        raise RefusedError(f"The signature must cover exactly {' and '.join(LISTINGS)}.")
    bundle.listed.update(subjects)
    for listing in LISTINGS:
        data = bundle.read(listing, limits.BUNDLE_MEMBERS * _LISTING_LINE_BYTES)
        for number, line in enumerate(data.decode(errors="replace").splitlines(), 1):
            digest, _, name = line.partition("  ")
            # fetch.txt would let BagIt tools take payload from a URL.
            if (
                not is_safe_path(name.removeprefix(SHARED) if bundle.statement.folder else name)
                or name in ("fetch.txt", ENVELOPE)
                or bundle.listed.setdefault(name, digest) != digest
            ):
                raise RefusedError(
                    f"{listing}, line {number}: {name[:200]} may not be listed, or is listed twice."
                )
    if PAGE not in bundle.listed:
        raise RefusedError(f"The signature does not cover {PAGE}.")
