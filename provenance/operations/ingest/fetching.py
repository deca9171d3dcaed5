"""Storing the files that a manifest names, and saying what is wrong with the others."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from shlex import quote

from provenance.common.names import counted, some
from provenance.formats.document import Declaration, Listing
from provenance.formats.generic.vocabulary import subject_of
from provenance.formats.registry import format_named
from provenance.operations.origins import Origin
from provenance.store import Intake, Location, Source, StoredPath, UnavailableError

from .finding import Finder, NamedFile, where_found
from .mismatch import explain, explain_without_revealing
from .observing import Sighting
from .options import ManifestOptions
from .root import fitting_root

_NAMED = 10


class Fetcher:
    """For one manifest."""

    def __init__(
        self,
        intake: Intake,
        manifest: Path,
        declaration: Declaration,
        options: ManifestOptions,
        warn: Callable[[str], None],
    ) -> None:
        self.sightings: list[Sighting] = []
        root = os.path.abspath(options.root) if options.root else None
        path = os.path.abspath(manifest)
        self._origins: dict[str, Origin] = defaultdict(lambda: Origin(path, options.arguments(), root))
        self._intake = intake
        self._manifest = manifest
        self._declaration = declaration
        self._finder = Finder(manifest, declaration, options)
        self._warn_plainly = warn
        self._causes: dict[tuple[str, str], str | None] = {}

    def _warn(self, text: str) -> None:
        self._warn_plainly(f"{self._manifest}: {text}")

    def fetch_named_files(self) -> None:
        files = self._finder.named_files()
        for content in self._declaration.contents:
            self._intake.batch.put_bytes(content)
        located = ((file, file.location) for file in files if file.location)
        near = [(file, place) for file, place in located if not self._is_private_and_differs(file, place)]
        for (file, _), stored in zip(near, self._intake.take(place for _, place in near), strict=True):
            self._compare(file, stored)
        self._take_tracked([file for file in files if file.tracked_name])
        for line in where_found(files):
            self._warn(line)
        found = {(file.run.id, file.binding.role) for file in files if file.is_found}
        absent = [file for file in files if (file.run.id, file.binding.role) not in found]
        self._report_absent(absent, files)
        if self._declaration.secrets:
            self._warn_plainly(
                f"{self._manifest} holds what looks like a key or password, at "
                f"{some(self._declaration.secrets, 3)}. "
                "Claims mask it, but the file is stored as it is. `prov purge DIGEST` erases a file."
            )
        self._report_changed()

    def _is_private_and_differs(self, file: NamedFile, place: Location) -> bool:
        """A manifest at the top of a project has `.env`, `.git` and all ignored files in its own folder."""
        if not (expected := file.binding.expected) or not self._finder.may_be_private(place):
            return False
        trial = self._intake.without_storing()
        (found,) = trial.take([place])
        if expected in (found.digest, *trial.earlier_digests()):
            return False
        why = None
        if found.kind == "file":
            with open(place.path, "rb") as content:
                why = explain_without_revealing(content, expected)
        self.sightings.append(Sighting(file.run.id, file.path, expected, "", why))
        return True

    def _compare(self, file: NamedFile, stored: StoredPath) -> None:
        """For a file in the manifest's own folder, which is stored whatever it holds."""
        bindings, role = file.run.bindings, file.binding.role
        if (expected := file.binding.expected) is None:
            size = stored.size if stored.kind == "file" else None
            bindings[role] = bindings[role]._replace(expected=stored.digest, size=size)
            return
        if stored.kind == "tree" and self._intake.earlier_digests().get(expected) == stored.digest:
            stored = replace(stored, digest=expected)
        differs = stored.digest != expected
        if differs and stored.kind == "tree" and file.binding.kind == "file":
            # Else its listing alone, ingested later as a file, would pass for the folder.
            bindings[role] = bindings[role]._replace(kind="tree")
        if differs and stored.kind == "file" and (stored.digest, expected) not in self._causes:
            is_manifest = os.path.samefile(stored.path, self._manifest)
            cause = "it is the manifest itself, which cannot hold its own digest" if is_manifest else None
            self._causes[stored.digest, expected] = cause or explain(
                Path(stored.path), expected, file.binding.size
            )
        why = self._causes.get((stored.digest, expected))
        self.sightings.append(Sighting(file.run.id, file.path, expected, stored.digest, why))

    def _take_tracked(self, files: list[NamedFile]) -> None:
        """For files beyond the manifest's folder. Of one that differs, nothing is stored or revealed."""
        if not files or not (search := self._finder.search):
            return
        matching = []
        for file in files:
            name, expected = str(file.tracked_name), str(file.binding.expected)
            if search.matches(name, expected) and (status := search.tracked.status(name)):
                matching.append((expected, Location(os.path.join(search.tracked.top, name), status)))
                self.sightings.append(Sighting(file.run.id, file.path, expected, expected))
            else:
                with search.tracked.open(name) as content:
                    why = explain_without_revealing(content, expected)
                self.sightings.append(Sighting(file.run.id, file.path, expected, "", why))
        for (expected, _), stored in zip(matching, self._intake.take(p for _, p in matching), strict=True):
            if stored.digest != expected:
                raise UnavailableError(f"{stored.path} changed while it was being read. Retry.")

    def _report_changed(self) -> None:
        by_cause: dict[str | None, dict[str, None]] = defaultdict(dict)
        for sighting in self.sightings:
            if sighting.differs:
                by_cause[sighting.why][sighting.path] = None
        groups = sorted(by_cause.items(), key=lambda group: -len(group[1]))
        for why, paths in groups[:_NAMED]:
            if len(paths) == 1:
                self._warn(f"{next(iter(paths))} is not as declared{f': {why}' if why else ''}")
            else:
                cause = f". For each, {why}" if why else ""
                self._warn(f"{len(paths):,} files are not as declared: {some(list(paths), 3)}{cause}")
        if more := sum(len(paths) for _, paths in groups[_NAMED:]):
            self._warn(f"not as declared: {counted(more, 'more file')}. `prov verify` lists them")

    def _report_absent(self, absent: list[NamedFile], files: list[NamedFile]) -> None:
        if not absent:
            return
        paths = list(dict.fromkeys(file.path for file in absent))
        self._warn(f"not found: {some(paths, _NAMED)}")
        folder = self._finder.folder.resolve()
        root = fitting_root(folder, [file.path for file in files], paths) if self._finder.may_search else None
        if root and any(os.path.lexists(above / ".git") for above in (folder, *folder.parents)):
            self._warn(
                "beyond its own folder, a manifest reaches only the files that git tracks. If you trust it "
                f"with the others, add --root {quote(os.path.relpath(root))}"
            )
        elif root:
            (run,) = self._declaration.runs
            origin = self._origins[run.id]
            origin.root = str(root)
            self._warn(
                f"its paths seem to start elsewhere. If you trust it with that folder: {origin.command()}"
            )
            return
        starts = {file.section: file.start for file in reversed(files) if file.is_found}
        for file in absent:
            if not file.binding.expected or file.section[1]:
                continue
            start = starts.get(file.section, next(iter(starts.values()), None)) or root or folder
            self._origins[file.run.id].expect(
                file.binding.role, file.path, file.binding.expected, Path(start), folder
            )

    def origins_to_keep(self) -> dict[str, Origin | None]:
        """By run id. Those of the many logs and catalogs that lack nothing are not worth keeping."""
        is_generic = format_named(self._declaration.format).is_generic
        lacking = {run_id for run_id, origin in self._origins.items() if origin.absent or origin.lacks_more}
        lacking.update(run_id for run_id, _ in self._declaration.companions)
        return {
            run.id: self._origins[run.id] if is_generic or run.id in lacking else None
            for run in self._declaration.runs
        }

    def fetch_unnamed_files(self, taken: set[str], objects: Source) -> None:
        """For digests without a path. `taken` are those of all that this ingest has stored."""

        def known(digests: Collection[str]) -> set[str]:
            readings = objects.scan(set(digests) - taken)
            return taken | {digest for digest, reading in readings.items() if reading.state == "ok"}

        files = self._finder.files_without_paths(known)
        self._take_tracked([file for file in files if file.tracked_name])
        for file in files:
            if file.tracked_name:
                self._warn(
                    f"found {file.binding.role} by its digest, at {file.tracked_name} in the repository"
                )
        roles = [file.binding.role for file in files if not file.tracked_name]
        if not roles:
            return
        (run,) = self._declaration.runs
        origin = self._origins[run.id]
        places = [self._declaration.listings[role].place for role in roles]
        advice = "If it is a file's, ingest that file"
        # A manifest of which nothing would be left declares no run.
        if len(roles) < len(run.digests()):
            origin.as_claim = _claim_keys(roles, self._declaration.listings)
            advice += f". To keep it as an unchecked claim: {origin.command(amend=run.id)}"
        origin.unnamed = True
        self._warn(f"no file is named for the digest at {some(places, 3)}. {advice}")


def _claim_keys(roles: list[str], listings: dict[str, Listing]) -> list[str]:
    """The fewest values of `--as-claim` that cover these roles, and no others."""
    others = [listings[role] for role in listings.keys() - set(roles)]
    sections = {listing.section for listing in others}
    # A key without a dot would cover every key of that name, wherever it stands.
    inner_keys = {key for listing in others for key in listing.section.split(".")}
    endings = Counter(listings[role].place.rpartition(".")[2] for role in roles)
    keys = []
    for place, section, _ in (listings[role] for role in roles):
        key = section if "[" in place and section not in sections else place
        ending = place.rpartition(".")[2]
        if key == place and endings[ending] > 1 and ending not in inner_keys and subject_of(ending):
            key = ending
        keys.append(f".{place}" if key in inner_keys else key)
    return list(dict.fromkeys(keys))
