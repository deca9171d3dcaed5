"""`prov ingest`: store files, read manifests, and record the runs that they declare."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from provenance.common.names import some
from provenance.formats.registry import format_named
from provenance.git.resolving import Resolver, pin, resolve_unpinned
from provenance.model.commits import commit_bindings
from provenance.model.history import History, load_records
from provenance.model.merging import merge
from provenance.model.records import Run
from provenance.operations import origins
from provenance.operations.graph import keep_graph
from provenance.store import (
    Batch,
    Hasher,
    InputError,
    Intake,
    Location,
    MemoryLedger,
    NoObjects,
    Selection,
    Session,
    StoredPath,
    exists,
    locate_given,
    open_session,
)

from .amending import Amendment
from .choosing import NOT_DECLARED, Chooser, Manifests
from .declaring import RunChange, plan_prose, plan_runs
from .exported import refuse_failed_outputs
from .fetching import Fetcher
from .forewarning import forewarnings
from .observing import Sighting, late_arrivals, observations
from .options import ManifestOptions as ManifestOptions
from .remarks import (
    entries_for,
    executables,
    hub_origins,
    misplaced_patterns,
    picked_files,
    remarks_on,
    warnings_of,
)


@dataclass
class Ingestion:
    stored: list[StoredPath] = field(default_factory=list)
    """The paths that were named."""
    runs: list[RunChange] = field(default_factory=list)
    files: int = 0
    """How many files were read, with those in folders and those that manifests point at."""
    bytes: int = 0
    warnings: list[str] = field(default_factory=list)
    dry_run: bool = False
    referenced_files: int = 0
    """How many of the files were left where they lie, and not copied."""
    referenced_bytes: int = 0

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Transaction:
    """One ingest. Its files, records and entries are all kept, or, on any error, none."""

    def __init__(self, session: Session | None, batch: Hasher, selection: Selection) -> None:
        self.session = session
        self.selection = selection
        self.intake = Intake(batch, selection)
        self.report = Ingestion(dry_run=not isinstance(batch, Batch))

    def commit(
        self,
        runs: Sequence[Run],
        amendment: Amendment,
        resolver: Resolver,
        prose: Mapping[str, dict[str, Any]] | None = None,
        sightings: Sequence[Sighting] = (),
    ) -> Ingestion:
        session, batch, report = self.session, self.intake.batch, self.report
        remarks = list(remarks_on(self.intake, self.selection.exclude))
        report.warnings += [*warnings_of(remarks), *misplaced_patterns(self.intake, self.selection.exclude)]
        with session.ledger.turn() if session and not report.dry_run else nullcontext():
            ledger = session.ledger if session else MemoryLedger(())
            if session and (earlier := self.intake.earlier_digests()):
                runs = [_with_recorded_digests(session, run, earlier) for run in runs]
            seen = [
                *observations(ledger, sightings),
                *entries_for([*remarks, *hub_origins(self.intake)], self.intake, runs, session),
                *picked_files(self.intake, self.selection.exclude, runs),
                *executables(self.intake, runs),
            ]
            files = list(self.intake.files.values())
            self.intake.forget()
            plan = plan_runs(ledger, session.objects if session else NoObjects(), batch, runs, amendment)
            plan.add(plan_prose(ledger, batch, (prose or {}).items()))
            plan.add({entry.id: entry for entry in seen}.values())
            if needed := batch.purged & plan.objects:
                raise InputError(
                    "This manifest or record was purged. To allow it: "
                    f"prov purge {min(needed)} --undo --reason TEXT"
                )
            if session and isinstance(batch, Batch):
                # A history cannot be read without its manifests.
                batch.copy_referenced(plan.objects)
                session.publish(batch)
                session.ledger.commit(plan.draft)
        report.runs = plan.changes
        report.files, report.bytes = len(files), sum(stored.size for stored in files)
        referenced = batch.referenced if isinstance(batch, Batch) else {}
        sizes = [stored.size for stored in files if stored.digest in referenced]
        report.referenced_files, report.referenced_bytes = len(sizes), sum(sizes)
        if isinstance(batch, Batch) and batch.copied_before:
            report.warnings.append(
                f"The store already has a copy of {some(sorted(batch.copied_before), 3)}, and keeps reading "
                "that. No reference was made."
            )
        report.warnings += [
            f"{digest} was purged, and is not stored again." for digest in sorted(batch.purged)
        ]
        if session and not report.dry_run:
            self._pin(session, list(plan.runs.values()), resolver)
            keep_graph(session, changed=bool(plan.runs), records=plan.runs)
            if plan.runs:
                report.warnings += forewarnings(session, list(plan.runs.values()), dict(files))
        return report

    def _pin(self, session: Session, runs: list[Run], resolver: Resolver) -> None:
        resolver.join(session)
        committed = [(History(session.ledger, run.id), run) for run in runs if any(commit_bindings(run))]
        resolutions = resolve_unpinned(resolver, committed, session.objects)
        pin(session, resolutions)
        if committed:
            from provenance.operations.source_upkeep import capture

            pinned = [(History(session.ledger, run.id), run) for _, run in committed]
            self.report.warnings += capture(
                session, resolver, pinned, {r.commit for r in resolutions.values()}
            )


def _with_recorded_digests(session: Session, run: Run, earlier: dict[str, str]) -> Run:
    """A folder that the run binds by the digest that 0.1.0 gave it has not changed."""
    bindings = dict(run.bindings)
    for recorded in load_records(session.objects, History(session.ledger, run.id).current).values():
        for role in recorded.bindings.keys() & bindings.keys():
            old = recorded.bindings[role].expected
            if old in earlier and bindings[role].expected == earlier[old]:
                bindings[role] = bindings[role]._replace(expected=old)
    return replace(run, bindings=bindings)


@contextmanager
def transaction(root: Path, selection: Selection, *, dry_run: bool = False) -> Iterator[Transaction]:
    if dry_run:
        with open_session(root) if exists(root) else nullcontext() as existing:
            yield Transaction(existing, Hasher(), selection)
    else:
        with open_session(root, create=True) as session, session.batch() as batch:
            batch.by_reference = selection.by_reference
            yield Transaction(session, batch, selection)


def ingest(
    work: Transaction,
    given: Sequence[Location],
    options: ManifestOptions,
    amendment: Amendment,
    resolver: Resolver,
) -> Ingestion:
    work.report.stored = work.intake.take(given)
    options = replace(options, follow_links=work.selection.follow_links)
    warn = work.report.warnings.append
    chooser = Chooser(work.session, options, amendment, warn)
    manifests = [] if options.raw else chooser.manifests(work.intake, given)
    if options.id and len(manifests) != 1:
        raise InputError(
            f"--id names the run of one manifest, and {len(manifests)} of these files are manifests."
        )
    manifests, fetchers = _fetch(work, manifests, options)
    declared = _runs_of(manifests, options.group)
    if fetchers:  # A manifest may name files in an export that it is no part of.
        bindings = (binding for run in declared for binding in run.bindings.values())
        refuse_failed_outputs(work.intake, bindings, are_declared=True)
    prose = {group: text for _, declaration in manifests for group, text in declaration.prose.items()}
    for path, declaration in manifests if options.search else ():
        resolver.look_around(path.absolute().parent, declaration.runs)
    sightings = [sighting for fetcher in fetchers for sighting in fetcher.sightings]
    if work.session and not manifests:
        sightings += late_arrivals(work.session, work.report.stored)
    report = work.commit(declared, amendment, resolver, prose, sightings)
    if work.session and not report.dry_run:
        origins.remember(
            work.session, {run: found for f in fetchers for run, found in f.origins_to_keep().items()}
        )
    return report


def _fetch(
    work: Transaction, manifests: Manifests, options: ManifestOptions
) -> tuple[Manifests, list[Fetcher]]:
    """Store the files that manifests name. A table whose paths cannot be followed is left out."""
    kept, fetchers, warn = [], [], work.report.warnings.append
    for path, declaration in manifests:
        format = format_named(declaration.format)
        if not format.folder:
            fetcher = Fetcher(work.intake, path, declaration, options, warn)
            try:
                fetcher.fetch_named_files()
            except InputError as error:
                if not format.is_tentative or options.id:
                    raise
                warn(f"{error} {NOT_DECLARED}")
                continue
            fetchers.append(fetcher)
        kept.append((path, declaration))
    bound = {digest for _, declaration in kept for run in declaration.runs for digest in run.digests()}
    taken = {stored.digest for stored in work.intake.files.values()} if bound else set()
    taken |= work.intake.take_subfolders(bound - taken)
    taken.update(folder.digest for folder in work.intake.folders.values())
    for fetcher in fetchers:
        fetcher.fetch_unnamed_files(taken, work.session.objects.unchecked() if work.session else NoObjects())
    return kept, fetchers


def _runs_of(manifests: Manifests, group: str | None) -> list[Run]:
    runs: dict[str, Run] = {}
    paths: dict[str, Path] = {}
    for path, declaration in manifests:
        for run in declaration.runs:
            if group and run.group not in (None, group) and format_named(declaration.format).declares_groups:
                raise InputError(f"{path} puts {run.id} in the group {run.group}, so --group cannot apply.")
            run.group = group or run.group
            runs[run.id] = _together(paths[run.id], runs[run.id], path, run) if run.id in runs else run
            paths[run.id] = path
    return list(runs.values())


def _together(first_path: Path, first: Run, path: Path, second: Run) -> Run:
    merged = merge(first, second)
    related = any(m.digest in a.digests() for a, b in ((first, second), (second, first)) for m in b.manifests)
    if merged.contradictions or (merged.added and format_named(second.formats[0]).is_generic and not related):
        raise InputError(
            f"{first_path} and {path} both declare the run {first.id}, and differ. "
            "Ingest them one at a time, each with its own --id, or with --raw if one is no manifest."
        )
    return merged.run


def check_paths(paths: Sequence[str | os.PathLike[str]]) -> list[Location]:
    if not paths:
        raise InputError("Name the files, folders or manifests to ingest.")
    return [locate_given(path) for path in paths]
