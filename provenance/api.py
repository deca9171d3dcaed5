"""The Python API. Each method imports what it needs, so that a short command starts quickly."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from .common.arguments import Named, StrPath, paths_of, several
from .store import InputError, Selection, locate, open_session, reporting_io_errors

if TYPE_CHECKING:
    from .model.table import Table
    from .operations.contribute.results import Acceptance, SignedFile
    from .operations.diff import Comparison
    from .operations.export import Export
    from .operations.ingest.ingesting import Ingestion
    from .operations.maintenance import Erasure, GarbageCollection, Health
    from .operations.query import Event, RunDetails, RunSummary
    from .operations.record.groups import Descriptions
    from .operations.record.recording import Recording
    from .operations.restore.rerunning import Rerun
    from .operations.restore.restoring import Restoration
    from .operations.sync.transfer import Transfer
    from .operations.usage import DiskUsage
    from .operations.uses import Uses
    from .operations.verify import Kept, KeptVerification, Verification
    from .release.checking import ReleaseVerification
    from .release.created import Release
    from .verifier import Policy, Verdict


def chosen_policy(policy: StrPath | None) -> Policy | None:
    from .verifier import load_policy

    return None if policy is None else load_policy(policy)


class Store:
    """A store: the one at `path`, else at `PROV_STORE`, else the nearest `.prov` upward, else a new one here.

    The first method that writes creates it. A Store holds nothing open, and threads may share one.
    Methods raise `InputError`, `RefusedError` or `UnavailableError`; docs/commands.md explains the options.
    """

    def __init__(self, path: StrPath | None = None) -> None:
        self.path = locate(path)

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def _selection(
        self, exclude: str | Iterable[str], follow_links: bool, by_reference: bool = False
    ) -> Selection:
        from .formats.registry import STRAY_LINKS

        return Selection(
            several(exclude),
            follow_links,
            (self.path.resolve(),),
            stray_links=STRAY_LINKS,
            by_reference=by_reference,
        )

    def ingest(
        self,
        *paths: StrPath,
        repos: Named | None = None,
        root: StrPath | None = None,
        id: str | None = None,
        group: str | None = None,
        raw: bool = False,
        as_claim: str | Iterable[str] = (),
        ignore_paths: bool = False,
        search: bool = True,
        exclude: str | Iterable[str] = (),
        follow_links: bool = False,
        by_reference: bool = False,
        amend: str | Iterable[str] = (),
        reason: str | None = None,
        dry_run: bool = False,
    ) -> Ingestion:
        """Store files and folders, and record the runs that the manifests among them declare.

        A file that is not beside its manifest is looked for among those that git tracks. Pass
        `search=False` for a stranger's manifest, which then reaches nothing beyond its own folder.
        With `by_reference`, files of 1 MiB or more are not copied, and are read where they lie from then on.
        """
        from .common.names import checked_name
        from .git.resolving import Resolver
        from .operations.ingest import ingesting
        from .operations.ingest.declaring import Amendment

        group = None if group is None else checked_name(group, "A group")
        options = ingesting.ManifestOptions(
            root, id, group, raw, several(as_claim), ignore_paths, search=search
        )
        amendment, resolver = Amendment(several(amend), reason), Resolver(repos)
        given = ingesting.check_paths(paths)
        with ingesting.transaction(
            self.path, self._selection(exclude, follow_links, by_reference), dry_run=dry_run
        ) as work:
            return ingesting.ingest(work, given, options, amendment, resolver)

    def ingest_run(
        self,
        id: str,
        files: Named | None = None,
        *,
        commits: Named | None = None,
        group: str | None = None,
        claims: Mapping[str, Any] | None = None,
        claims_from: Mapping[str, str] | None = None,
        repos: Named | None = None,
        exclude: str | Iterable[str] = (),
        follow_links: bool = False,
        by_reference: bool = False,
        amend: str | Iterable[str] = (),
        reason: str | None = None,
        unbind: str | Iterable[str] = (),
        dry_run: bool = False,
    ) -> Ingestion:
        """Declare or extend a run with no manifest. `files` are by role, and `commits` by repository name.

        `claims_from` gives, for each claim to be read from a bound JSON file, `ROLE:/json/pointer`.
        """
        from .git.resolving import Resolver
        from .operations.ingest import claim_sources, direct, exported, ingesting
        from .operations.ingest.declaring import Amendment

        run, warnings = direct.new_run(id, group, claims)
        sources = claim_sources.checked_sources(claims_from or {}, run.claims)
        amendment = Amendment(several(amend), reason, several(unbind))
        resolver = Resolver({**(repos or {}), **(commits or {})})
        with ingesting.transaction(
            self.path, self._selection(exclude, follow_links, by_reference), dry_run=dry_run
        ) as work:
            work.report.warnings += warnings
            work.report.stored = direct.declare(run, work.intake, files or {}, commits or {}, self.path)
            work.report.warnings += exported.export_warnings(work.intake)
            for key, source in sources.items():
                claim_sources.take_claim(work, run, key, source)
            return work.commit([run], amendment, resolver)

    def record(
        self,
        id: str,
        *,
        inputs: Named | None = None,
        outputs: Named | None = None,
        commits: Named | None = None,
        group: str | None = None,
        claims: Mapping[str, Any] | None = None,
        command: Sequence[str] | None = None,
        exclude: str | Iterable[str] = (),
        follow_links: bool = False,
        by_reference: bool = False,
        amend_reason: str | None = None,
        claims_from: Mapping[str, str] | None = None,
        server: str | None = None,
        policy: StrPath | None = None,
        config: StrPath | None = None,
        folder: StrPath | None = None,
    ) -> Recording:
        """A context manager that records its block as a run. `command` defaults to this process's own.

        `server` is the URL of a llama-server. `policy` becomes the group's if it has none, and `config` is
        a prov.toml that describes the group. `folder` is where the command runs, if not here.
        `by_reference` is as for `ingest`, and applies only to the inputs.
        """
        from .operations.ingest.direct import new_run
        from .operations.record.config import load_config
        from .operations.record.recording import Recording

        shown = sys.orig_argv if command is None else command
        run, warnings = new_run(id, group, claims)
        selection = self._selection(exclude, follow_links, by_reference)
        recording = Recording(
            self.path,
            run,
            shown,
            inputs or {},
            outputs or {},
            commits or {},
            selection,
            amend_reason,
            claims_from=claims_from,
            server=server,
            policy=chosen_policy(policy),
            config=None if config is None else load_config(config),
            folder=None if folder is None else Path(folder).resolve(),
        )
        recording.warnings += warnings
        return recording

    def run(
        self,
        id: str,
        command: Sequence[str] = (),
        *,
        recipe: str | None = None,
        forward_signals: bool | None = None,
        notify: Callable[[str], None] | None = None,
        **options: Any,
    ) -> Recording:
        """Run a command and record it. The other options are those of `record`.

        They add to or override a `recipe` of `config`, which is by default the nearest prov.toml.
        `notify` is given what the user should hear before the command starts.
        """
        from .operations.record.running import run

        return run(self.record, id, command, recipe, options | {"forward_signals": forward_signals}, notify)

    def describe(self, config: StrPath | None = None) -> Descriptions:
        """Record what a prov.toml, by default the nearest, says of the bench and each of its groups."""
        from .operations.record.config import load_config
        from .operations.record.groups import describe, groups_of

        loaded = load_config(config)
        groups = groups_of(loaded)
        with open_session(self.path, create=True) as session:
            return describe(session, loaded, groups)

    def verify(
        self,
        *names: str,
        all: bool = False,
        policy: StrPath | None = None,
        repos: Named | None = None,
        sha256: bool = False,
        remote: str | None = None,
        dry_run: bool = False,
        skip_excluded: bool = False,
    ) -> Verification:
        """Read every byte that these runs or groups bind, and record a verdict on each run.

        `dry_run` records nothing, for trying a policy. `skip_excluded` leaves excluded runs out.
        """
        from .operations.verify import Verification

        result = self.verify_keeping(
            lambda verdict: verdict,
            *names,
            all=all,
            policy=policy,
            repos=repos,
            sha256=sha256,
            remote=remote,
            dry_run=dry_run,
            skip_excluded=skip_excluded,
        )
        return Verification(result.runs, result.warnings, result.skipped)

    def verify_keeping(
        self,
        keep: Callable[[Verdict], Kept],
        *names: str,
        all: bool = False,
        policy: StrPath | None = None,
        repos: Named | None = None,
        sha256: bool = False,
        remote: str | None = None,
        dry_run: bool = False,
        skip_excluded: bool = False,
    ) -> KeptVerification[Kept]:
        """As `verify`, but of each verdict only what `keep` returns is held. It is for very many runs.

        The results are in the order that `verify` gives. The calls of `keep` are not.
        """
        from .git.resolving import Resolver
        from .operations import verify

        request = verify.Request(names, all, chosen_policy(policy), dry_run, skip_excluded)
        resolver = Resolver(repos)
        if remote is not None:
            from .operations.sync.verify import verify_remote

            found = verify_remote(self.path, remote, request, resolver)
            return verify.KeptVerification(list(map(keep, found.runs)), found.warnings, found.skipped)
        with open_session(self.path, sha256=sha256) as session:
            return verify.verify(session, request, resolver, keep)

    def runs(
        self,
        *,
        group: str | None = None,
        verdict: str | None = None,
        model: str | None = None,
        claims: Mapping[str, Any] | None = None,
    ) -> list[RunSummary]:
        """The runs that pass every filter, each with its last verdict. It reads no artifact.

        `model` is part of a model's name, or the start of its digest. `claims` gives dotted paths and the
        values that they must have; `...` stands for any value.
        """
        from .operations import query

        with open_session(self.path) as session:
            return query.runs(session, group, verdict, model, claims or {})

    def table(self, *names: str, policy: StrPath | None = None) -> Table:
        """A row for each score of these runs or groups, by default all. It reads their files again."""
        from .operations.table import table

        with open_session(self.path) as session:
            return table(session, names, chosen_policy(policy))

    def show(self, run: str) -> RunDetails:
        """One run, or with `RUN@N` one version of it, and what its artifacts hold."""
        from .operations import query

        with open_session(self.path) as session:
            return query.show(session, run)

    def uses(self, digest_or_commit: StrPath, *, repo: StrPath | None = None) -> Uses:
        """The runs and releases that rest on a digest, a commit, a path's contents or a git revision.

        With `repo`, it is a revision of that repository.
        """
        from .operations.uses import identify, uses

        with open_session(self.path) as session:
            return uses(session, identify(session, digest_or_commit, repo, self._selection((), False)))

    def diff(self, first: str, second: str) -> Comparison:
        """How two runs or versions differ, and whether their scores may be compared."""
        from .operations.diff import compare

        with open_session(self.path) as session:
            return compare(session, first, second)

    def log(self, run: str | None = None) -> list[Event]:
        """The history of a run or a group, or else of the whole store, oldest first."""
        from .operations import query

        with open_session(self.path) as session:
            return query.log(session, run)

    def digest_of(self, run: str, role: str) -> str:
        """What a run binds under a role, for `cat` and `object_path`. `ROLE/NAME` is a file in a folder."""
        from .operations import query

        with open_session(self.path) as session:
            return query.digest_of(session, run, role)

    def cat(self, digest: str, out: BinaryIO) -> None:
        """Write an object's checked bytes to a binary file."""
        from .operations import export, query

        with open_session(self.path) as session:
            export.cat(session, query.resolve_digest(session, digest), out)

    def object_path(self, digest: str) -> Path:
        """A file with an object's checked bytes. Only read it: it may be one that was bound by reference."""
        from .operations import export, query

        with open_session(self.path) as session:
            return export.plain_path(session, query.resolve_digest(session, digest))

    def export(self, run: str, folder: StrPath) -> Export:
        """Copy a run's checked files into a new folder, under readable names."""
        from .operations import export

        with open_session(self.path) as session:
            return export.export(session, run, Path(folder))

    def restore(self, run: str, folder: StrPath) -> Restoration:
        """Lay out a run's source, with its patch applied, and its inputs in a new folder."""
        from .model.lookup import find_version
        from .operations.restore.restoring import restore

        with open_session(self.path) as session:
            history, _, record = find_version(session.ledger, session.objects, run)
            return restore(session, history, record, Path(folder))

    def rerun(
        self,
        run: str,
        id: str,
        *,
        confirm: Callable[[Restoration], bool],
        arguments: Mapping[int, str] | None = None,
        server: str | None = None,
        folder: StrPath | None = None,
        stdout: int | None = None,
    ) -> Rerun:
        """Restore a run and, if `confirm` says yes, run its command with no sandbox, as the new run `id`.

        `arguments` replaces words of the command by number. `stdout` is a file descriptor for its output.
        """
        from .operations.restore.rerunning import RerunRequest, rerun

        kept = None if folder is None else Path(folder)
        with reporting_io_errors():
            return rerun(self.path, RerunRequest(run, id, confirm, arguments or {}, server, kept, stdout))

    def exclude(
        self, run: str | Iterable[str], reason: str, *, group: str | None = None, undo: bool = False
    ) -> list[str]:
        """Record that runs do not count, and return warnings. `group` is for an attempt never declared."""
        from .operations import annotate

        with open_session(self.path, create=group is not None) as session:
            return annotate.exclude(session, several(run), reason, group, undo)

    def note(self, run: str, text: str) -> None:
        """Add a remark to a run. It is published with the run, and voids its reviewers' approvals."""
        from .operations import annotate

        with open_session(self.path) as session:
            annotate.note(session, run, text)

    def use_policy(self, policy: StrPath, group: str) -> list[str]:
        """Set a group's policy, also before its first run. Returns warnings, as for a new group."""
        from .operations import annotate
        from .verifier import load_policy

        loaded = load_policy(policy)
        with open_session(self.path, create=True) as session:
            return annotate.use_policy(session, loaded, group)

    def create_release(
        self,
        name: str,
        runs: str | Iterable[str],
        *,
        key: StrPath | Iterable[StrPath],
        output: StrPath | None = None,
        site: StrPath | None = None,
        address: str | None = None,
        tool: str | None = None,
        passphrase: str | Mapping[str, str] | None = None,
        disclose: str | Iterable[str] = (),
        withhold: str | Iterable[str] = (),
        external: Mapping[str, str] | None = None,
        include_patches: bool = False,
        include_source: str | Iterable[str] = (),
        allow_keys: str | Iterable[str] = (),
        previous: StrPath | None = None,
        previous_keys: StrPath | Iterable[StrPath] = (),
        policy: StrPath | None = None,
        repos: Named | None = None,
    ) -> Release:
        """Verify runs afresh, and write them as a signed bundle: a folder, or one `.tar.zst` file.

        With `site` instead of `output`, add the release to that site, after its newest. `address` is the URL
        that the site or bundle will have, and `tool` where readers get prov. A site remembers both.
        Each `key` signs. `passphrase` is one for all of them, or a mapping from their paths.
        """
        from .common.signatures import load_public
        from .git.resolving import Resolver
        from .operations.publish import create
        from .operations.publish.privacy import Privacy
        from .operations.publish.site import local_path
        from .release import private_keys

        target = site if output is None else output
        if target is None or (output is not None and site is not None):
            raise InputError("Say where to write it, with either -o BUNDLE or --site DIR.")
        with reporting_io_errors():
            request = create.ReleaseRequest(
                name,
                several(runs),
                several(disclose),
                Privacy(
                    several(withhold),
                    external or {},
                    include_patches,
                    several(allow_keys),
                    several(include_source),
                ),
                chosen_policy(policy),
                private_keys.load_signers(key, passphrase),
                local_path(target),
                previous,
                [load_public(path) for path in paths_of(previous_keys)],
                is_site=site is not None,
                address=address,
                tool=tool,
            )
        with open_session(self.path) as session:
            return create.create(session, request, Resolver(repos))

    def import_release(
        self,
        bundle: StrPath,
        keys: StrPath | Iterable[StrPath],
        *,
        runs: str | Iterable[str] = (),
        fetch_external: bool = False,
        dry_run: bool = False,
    ) -> ReleaseVerification:
        """Check a bundle or a site, on disk or at a URL, and merge it, or only its `runs`, into this store.

        They are unverified here until `verify`. With `dry_run`, it is checked and nothing is written.
        It raises RefusedError if it would change a run that belongs to another key and is not in `runs`.
        """
        from .operations.publish.importing import import_release

        return import_release(self.path, bundle, paths_of(keys), several(runs), fetch_external, dry_run)

    def submit(
        self,
        runs: str | Iterable[str],
        *,
        key: StrPath,
        output: StrPath,
        passphrase: str | Mapping[str, str] | None = None,
        name: str | None = None,
        previous: StrPath | None = None,
        withhold: str | Iterable[str] = (),
        include_patches: bool = False,
        include_source: str | Iterable[str] = (),
        allow_keys: str | Iterable[str] = (),
        repos: Named | None = None,
    ) -> SignedFile:
        """Write runs and their evidence as one signed file, less what the release `previous` holds."""
        from .git.resolving import Resolver
        from .operations.contribute.submit import SubmitRequest, submit
        from .operations.publish.privacy import Privacy
        from .release.private_keys import load_private

        privacy = Privacy(
            several(withhold), {}, include_patches, several(allow_keys), several(include_source)
        )
        signer = load_private(Path(key), passphrase)
        with open_session(self.path) as session:
            request = SubmitRequest(several(runs), signer, Path(output), name, privacy, previous)
            return submit(session, request, Resolver(repos))

    def review(
        self,
        run: str,
        *,
        key: StrPath,
        approve: bool,
        note: str | None = None,
        release: StrPath | None = None,
        output: StrPath | None = None,
        passphrase: str | Mapping[str, str] | None = None,
        publishers: StrPath | Iterable[StrPath] = (),
        with_files: StrPath | Iterable[StrPath] = (),
        fetch_external: bool = False,
        lift: StrPath | Iterable[StrPath] = (),
        policy: StrPath | None = None,
        repos: Named | None = None,
    ) -> SignedFile:
        """Verify a run afresh, sign an approval or a rejection of it, and record that.

        With `release`, a bundle, site or URL, the run is read there, and only the file `output` is written.
        """
        from .git.resolving import Resolver
        from .operations.contribute import review
        from .release.private_keys import load_private

        signer, target = load_private(Path(key), passphrase), None if output is None else Path(output)
        request = review.ReviewRequest(
            run, signer, approve, note, target, chosen_policy(policy), paths_of(lift)
        )
        if release is not None:
            with reporting_io_errors():
                return review.review_in_release(
                    release, paths_of(publishers), paths_of(with_files), fetch_external, request
                )
        if publishers or with_files or fetch_external:
            raise InputError("--publisher, --with and --fetch-external go with --from.")
        with open_session(self.path) as session:
            return review.review_in_store(session, request, Resolver(repos))

    def accept(
        self,
        file: StrPath,
        keys: StrPath | Iterable[StrPath],
        *,
        group: str | None = None,
        dry_run: bool = False,
        with_files: StrPath | Iterable[StrPath] = (),
        policy: StrPath | None = None,
        repos: Named | None = None,
    ) -> Acceptance:
        """Check a submission or a review that one of the keys signed, and add it to this store.

        A submission is judged under this store's policy, and adds nothing unless every run passes.
        """
        from .common.names import checked_name
        from .common.signatures import load_public
        from .git.resolving import Resolver
        from .operations.contribute.accept import AcceptRequest
        from .operations.contribute.receiving import accept

        request = AcceptRequest(
            Path(file),
            [load_public(path) for path in paths_of(keys)],
            None if group is None else checked_name(group, "A group"),
            chosen_policy(policy),
            paths_of(with_files),
            Resolver(repos) if repos else None,
            dry_run,
        )
        with reporting_io_errors():
            return accept(self.path, request)

    def report(
        self,
        folder: StrPath,
        *names: str,
        policy: StrPath | None = None,
        withhold: str | Iterable[str] = (),
        external: Mapping[str, str] | None = None,
        include_patches: bool = False,
        include_source: str | Iterable[str] = (),
        allow_keys: str | Iterable[str] = (),
    ) -> Verification:
        """Verify runs, by default all, and write the page for them, unsigned."""
        from .operations.publish.privacy import Privacy
        from .operations.publish.report import write_report

        privacy = Privacy(
            several(withhold), external or {}, include_patches, several(allow_keys), several(include_source)
        )
        with open_session(self.path) as session:
            return write_report(session, Path(folder), names, chosen_policy(policy), privacy)

    def du(self, *names: str) -> DiskUsage:
        """What takes the space, for these runs or groups or by default all. It checks no artifact."""
        from .operations.usage import disk_usage

        with open_session(self.path) as session:
            return disk_usage(session, names)

    def fsck(self, *, repair: bool = False, remote: str | None = None) -> Health:
        """Read the whole store and report damage. `repair` fixes what it can, also from a `remote`."""
        from .operations import maintenance

        if remote is not None and not repair:
            raise InputError("--from goes with --repair.")
        with open_session(self.path, exclusive=repair) as session:
            if remote is None:
                return maintenance.fsck(session, repair)
            from .operations.sync.pull import fetcher

            return maintenance.fsck(session, repair, fetcher(session, remote))

    def gc(
        self,
        *,
        prune: bool = False,
        dry_run: bool = False,
        grace_days: float | None = None,
        compact_verdicts: bool = False,
        stray_records: bool = False,
    ) -> GarbageCollection:
        """Remove leftovers and merge small packs. `prune` also deletes old objects that nothing names.

        `compact_verdicts` also removes each verdict that only repeats the one before it.
        With `stray_records`, `prune` does not spare a record that no entry names, or what that binds.
        """
        from .operations import maintenance

        days = maintenance.GRACE_DAYS if grace_days is None else grace_days
        with open_session(self.path, exclusive=True) as session:
            return maintenance.gc(session, prune, dry_run, days, compact_verdicts, stray_records)

    def purge(self, digest: str, reason: str, *, undo: bool = False) -> Erasure:
        """Erase one object for good, which refuses its runs. `undo` lets it be stored again."""
        from .operations import maintenance, query

        with open_session(self.path, exclusive=True) as session:
            return maintenance.purge(session, query.resolve_digest(session, digest), reason, undo)

    def remotes(self) -> dict[str, str]:
        """The URL of each named remote."""
        from .store import settings

        with open_session(self.path) as session:
            return settings.recall(session, "remotes")

    def set_remote(self, name: str, url: str | None) -> None:
        """Name a remote's URL, or with None forget the name."""
        from .operations.sync.remotes import set_remote

        with open_session(self.path, create=url is not None) as session:
            set_remote(session, name, url)

    def push(
        self,
        remote: str,
        *names: str,
        repair: bool = False,
        include_source: str | Iterable[str] = (),
        allow_keys: str | Iterable[str] = (),
    ) -> Transfer:
        """Send runs or groups, by default all, to a remote."""
        from .operations.sync.push import push

        with open_session(self.path) as session:
            return push(session, remote, names, repair, several(include_source), several(allow_keys))

    def pull(self, remote: str, *names: str, records_only: bool = False) -> Transfer:
        """Bring runs or groups, by default all, from a remote. They are unverified here until `verify`."""
        from .operations.sync.pull import pull

        with open_session(self.path, create=True) as session:
            return pull(session, remote, names, records_only)
