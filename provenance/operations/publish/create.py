"""`prov release create`: verify runs afresh, and write them as a signed bundle."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from shlex import quote

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from provenance.common import limits
from provenance.common.arguments import StrPath
from provenance.common.names import checked_name, some
from provenance.common.signatures import Quorum, fingerprint
from provenance.git.resolving import Resolver
from provenance.model.entries import Pinned, read
from provenance.model.exchange import entries_about
from provenance.model.history import GROUP, RELEASE, RUN
from provenance.model.lookup import select
from provenance.operations.lost_entries import refuse_without_runs
from provenance.operations.references import explain_references
from provenance.operations.verify import examine, record_verdicts
from provenance.page.model import Page
from provenance.release import layout
from provenance.release.changes import ReleaseChanges
from provenance.release.checking import Checking, checked
from provenance.release.created import Release, RunsRefusedError
from provenance.release.declared import declared_by, read_manifests
from provenance.release.published import Published
from provenance.release.strictness import Judged, groups_without_policy, overridden
from provenance.store import (
    Entry,
    InputError,
    MemoryLedger,
    RefusedError,
    Session,
    Stream,
    tree_mark,
)
from provenance.verifier import Case, Policy, decide, decide_all
from provenance.verifier.group_policy import policies_set_for
from provenance.verifier.listings import doubtful_folders
from provenance.verifier.manifests import CHECK, WITHHELD, manifest_checks

from .describing import Signed, payload_files, qualified_without_identities, sign, table_of, withheld_from
from .following import Predecessor, Withdrawal, changed_since_published, excluded_here, open_predecessor
from .leaks import refuse_leaks
from .ownership import Owners
from .privacy import Choice, Privacy, choose, patches
from .recording import record_release
from .report import page_of, release_time
from .site import Site, open_site
from .source_pages import include_source, show_source
from .whereabouts import check_settings, place_page
from .writing import (
    Check,
    archive_writer,
    check_target,
    folder_writer,
    refuse_inside_a_release,
    write_objects,
)


@dataclass
class ReleaseRequest:
    name: str
    runs: tuple[str, ...]
    disclose: tuple[str, ...]
    privacy: Privacy
    policy: Policy | None
    keys: list[Ed25519PrivateKey]
    output: Path
    previous: StrPath | None
    previous_keys: list[Ed25519PublicKey]
    is_site: bool = False
    """`output` is a site to add it to."""
    address: str | None = None
    tool: str | None = None

    @property
    def public_keys(self) -> list[Ed25519PublicKey]:
        return [key.public_key() for key in self.keys]


def create(session: Session, request: ReleaseRequest, resolver: Resolver) -> Release:
    checked_name(request.name, "A release's name")
    check_settings(request.address, request.tool)
    refuse_inside_a_release(request.output)
    if not request.is_site:
        with _advising_import(session, request.name, request.output):
            check_target(request.output)
    if not session.writable:
        raise InputError(
            "A release is recorded in the store, and this one is read-only. Release from a copy."
        )
    keys = [*request.public_keys, *request.previous_keys]
    with ExitStack() as held:
        site = held.enter_context(open_site(request.output, keys)) if request.is_site else None
        if site:
            site.refuse_unlisted_releases(keys)
        place = (site.newest if site else None) or request.previous
        previous = held.enter_context(open_predecessor(place, keys))
        if previous and request.previous not in (None, place):
            with open_predecessor(request.previous, keys) as named:
                if named and named.digest != previous.digest:
                    raise InputError(f"The site's newest release is {previous.name}. Leave out --previous.")
        return _create(session, request, resolver, previous, site)


@contextmanager
def _advising_import(session: Session, name: str, written: Path | None) -> Iterator[None]:
    """A release is recorded only once it is there, so a crash can come between the two."""
    try:
        yield
    except InputError as error:
        if not (written and written.exists()) or session.ledger.entries(RELEASE + name):
            raise
        raise InputError(
            f"{error} If an interrupted `release create` wrote it, it is whole, and this records it in the "
            f"store: prov release import {quote(str(written))} --key NAME.pub"
        ) from None


def _create(
    session: Session,
    request: ReleaseRequest,
    resolver: Resolver,
    previous: Predecessor | None,
    site: Site | None,
) -> Release:
    with _advising_import(session, request.name, site.folder_of(request.name) if site else None):
        folder = site.folder_for(request.name) if site else None
    when = release_time()
    disclosed = {history.id for history in select(session.ledger, request.disclose)}
    histories = sorted(
        select(session.ledger, request.runs + request.disclose), key=lambda history: history.id
    )
    if not histories:
        raise InputError("Name the runs or groups to release.")
    refuse_without_runs(session, [*request.runs, *request.disclose], {history.id for history in histories})
    cases, evidence = examine(session, histories, request.policy, resolver)
    verdicts = decide_all(cases, evidence)
    record_verdicts(session, cases, verdicts)
    known = evidence.readings.keys() | {manifest.digest for case in cases for manifest in case.run.manifests}
    taken_down = sorted(known & site.index.takedowns.keys()) if site else []
    choice = choose(
        cases, evidence, replace(request.privacy, withhold=(*request.privacy.withhold, *taken_down))
    )
    failing = [case for case, verdict in zip(cases, verdicts, strict=True) if not verdict.qualified]
    manifests = read_manifests(session.objects, cases)
    purged = session.ledger.tombstones()
    for manifest in (manifest for manifest in manifests if manifest.digest in purged):
        advice = f"purged; release without it by --withhold {manifest.digest}"
        manifests[manifest] = WITHHELD if manifest.digest in choice.left_out else advice
    # The store's marks do not depend on manifests, so a run is judged again only where they have a say.
    declared = declared_by(manifests)
    for number, case in enumerate(cases):
        if any(not check.withheld for check in manifest_checks(case, declared)):
            verdicts[number] = decide(case, replace(evidence, declared=declared))
    hidden = {manifest: WITHHELD for manifest in manifests if manifest.digest in choice.left_out}
    choice.evidence = replace(choice.evidence, declared=declared_by(manifests | hidden))
    if refused := [verdict for verdict in verdicts if not verdict.qualified and verdict.id not in disclosed]:
        explain_references(session, refused)
        raise RunsRefusedError(refused)
    if lifted := qualified_without_identities(session, failing, choice):
        raise RefusedError(
            f"{some(lifted)} is refused only for the bytes of an identity that is left out, so readers would "
            f"find it qualified. Withhold less, or: prov exclude {quote(lifted[0])} --reason TEXT"
        )

    source = include_source(session, cases, choice, request.privacy)
    page = page_of(session, request.name, when, cases, verdicts, choice)
    signers = list(map(fingerprint, request.public_keys))
    page.fingerprint, *page.cosigners = signers
    for shown in page.runs:
        if shown.state == "qualified" and not shown.verdict.qualifies_on_trust:
            raise RefusedError(
                f"With these files left out, readers would find {shown.run.id} refused: "
                f"{some(shown.verdict.unmet)}. "
                "Withhold less, or name it with --disclose."
            )
    entries = [e for e in entries_about(session.ledger, (c.history for c in cases)) if read(e).PUBLISHED]
    marks = [tree_mark(digest) for digest in evidence.trees]
    withdrawals = previous.withdrawals(session.ledger, [case.run.id for case in cases]) if previous else []
    published = entries + marks + source.entries
    absent = previous.groups_without(cases) if previous else {}
    changes = None
    if previous:
        changes = _follow(previous, session, cases, page, choice, published, withdrawals, absent)
    page.changes = changes
    changed = changed_since_published(session, (case.history for case in cases))
    judged = list(map(Judged.of, cases))
    eased = overridden(_under_group_policies(session, cases), judged) if request.policy else []
    gone = [one for one in previous.published.judged if one.run.group in absent] if previous else []
    eased += groups_without_policy(judged, gone)
    page.warnings = (changes.warnings if changes else []) + eased
    eased += map(str, changes.weaker_policies if changes else ())
    sizes = _add_metadata(session, entries, cases, choice, page)
    said = entries + [entry for withdrawal in withdrawals for entry in withdrawal.entries]
    if site and site.newest and previous:
        # These were searched for keys when the site first served them, and a model is slow to read again.
        choice.allow_keys += tuple(d for d in previous.objects if sizes.get(d, 0) >= limits.STREAMED_BYTES)
    carried = (policy for had in absent.values() for policy in had)
    unsearched = refuse_leaks(
        session.objects.unchecked(), cases, evidence, choice, manifests, page.files, said, carried
    )
    show_source(page, source)
    entries, sizes = entries + source.entries, sizes | source.sizes
    place_page(page, site, folder, request.address, request.tool)
    table = table_of(session, cases, page, choice)
    private = previous.private if previous else set()
    payload = payload_files(page, cases, evidence, choice, entries + marks, table, eased, absent, private)
    earlier = [release.folder for release in site.index.releases] if site else []
    signed = sign(page, payload, sum(sizes.values()), request.keys, earlier)

    check = partial(_check_as_a_reader, request, previous)
    if site:
        of_site = site.add(page, signed, sizes, session.objects, request.keys, check)
        of_site += site.still_public(choice.private)
    else:
        of_site = []
        _write_bundle(session, request, page, signed, sizes, when, check)
    with session.ledger.turn():
        owners = Owners(session, [*signers, *map(fingerprint, request.previous_keys)])
        subjects = (entry.subject for entry in said if entry.subject.startswith((RUN, GROUP)))
        owners.record("release", request.name, signed.digest, signers, subjects, [])
    record_release(session, request.name, signed.digest, page.previous, cases, evidence, page.files)
    warnings = (
        page.warnings + source.warnings + unsearched + _warnings(page, cases, request.privacy) + of_site
    )
    if previous:
        warnings += previous.unknown_here(session, withdrawals, signed.digest)
        # What two releases of a site share has just been read.
        warnings += previous.damage(page.files if site and site.newest else ())
    elif changed:
        warnings.append(
            f"{some(changed)} changed since an earlier release. Only --previous checks and lists how."
        )
    warnings += [warning for warning in excluded_here(session, cases, evidence) if warning not in warnings]
    warnings += doubtful_folders((case.run for case in cases), choice.evidence.trees)
    if revealed := sorted(private & page.files.keys()):
        warnings.append(
            f"This bundle holds what the previous release withheld: {some(revealed, 3)}. "
            "If that is still private, do not publish it: delete it, and create it again with --withhold."
        )
    path = str(request.output / folder if folder else request.output)
    return Release(
        request.name,
        path,
        signed.digest,
        page.fingerprint,
        verdicts,
        signed.bytes,
        warnings,
        changes,
        page.address,
        signers,
        [shown.run.id for shown in page.runs if shown.state == "qualified" and shown.verdict.rests_on_word],
    )


def _under_group_policies(session: Session, cases: list[Case]) -> list[Judged]:
    groups = {case.run.group for case in cases if case.run.group}
    own = {group: policies_set_for(session.ledger, session.objects, group) for group in groups}
    return [Judged(c.run, policy) for c in cases for policy in own.get(c.run.group or "", ()) if policy]


def _write_bundle(
    session: Session,
    request: ReleaseRequest,
    page: Page,
    signed: Signed,
    sizes: dict[str, int],
    when: int,
    check: Check,
) -> None:
    if request.output.name.endswith(layout.ARCHIVE_SUFFIX):
        top = re.sub(r"[^\w.-]+", "_", request.name, flags=re.ASCII).lstrip(".-")[:20] or "release"
        writer, files = archive_writer(request.output, top, when, check), signed.files
    else:
        writer = folder_writer(request.output, check)
        files = signed.files | {layout.GIT_ATTRIBUTES: layout.KEEP_LINE_ENDINGS}
    with writer as write:
        for name, data in files.items():
            write(name, Stream.of(data))
        write_objects(session.objects, page.files, sizes, write)


def _follow(
    previous: Predecessor,
    session: Session,
    cases: list[Case],
    page: Page,
    choice: Choice,
    entries: list[Entry],
    withdrawals: list[Withdrawal],
    absent_groups: dict[str | None, list[Policy]],
) -> ReleaseChanges:
    """Note the predecessor and the withdrawn runs on the page, and find what has changed."""
    page.previous = {"name": previous.name, "digest": previous.digest}
    page.withdrawn = [withdrawal.to_json() for withdrawal in withdrawals]
    release = Published(
        MemoryLedger(entries),
        session.objects,
        states={shown.run.id: shown.state for shown in page.runs},
        policies={case.run.id: case.policy for case in cases},
        withdrawn={withdrawal.id: withdrawal.reason for withdrawal in withdrawals},
        withdrawals=MemoryLedger(entry for withdrawal in withdrawals for entry in withdrawal.entries),
        once_published={w.id: w.published for w in withdrawals if w.published is not None},
        withheld=withheld_from(cases, choice),
        external=page.external,
        absent_groups=absent_groups,
    )
    try:
        changes = previous.changes_in(release)
    except RefusedError as error:
        # A record that cannot be read there looks changed.
        advice = [f"{damage} Get a whole copy first." for damage in previous.damage(())]
        raise RefusedError("\n".join([*advice, str(error)])) from None
    previous.refuse_if_behind(session, (case.history for case in cases))
    return changes


def _check_as_a_reader(request: ReleaseRequest, previous: Predecessor | None, written: Path) -> None:
    """Do what `release verify --trust-withheld` will do, so that no bundle that fails it ever appears."""
    with checked(written, Quorum(request.public_keys, len(request.keys)), Checking(trust=True)) as found:
        result = found.result
        if not result.ok or not found.bundle or not found.contents:
            refused = [run for run in result.runs if run.called == "qualified" and not run.qualified]
            faults = result.problems + [f"{run.id}: {some(run.verdict.unmet)}." for run in refused]
            raise RefusedError(
                f"Nothing was written, because readers would refuse it. {' '.join(faults[:5])}"
            )
        if previous:
            previous.changes_in(Published.of(found.bundle, found.contents))


def _add_metadata(
    session: Session, entries: list[Entry], cases: list[Case], choice: Choice, page: Page
) -> dict[str, int]:
    """Add the records, manifests and prose to the page's files. Returns the size of every file."""
    metadata = {
        digest
        for entry in map(read, entries)
        if not isinstance(entry, Pinned)
        for digest in entry.essential_objects
    }
    metadata |= {manifest.digest for case in cases for manifest in case.run.manifests} - choice.left_out
    sizes = {digest: choice.evidence.readings[digest].size for digest in page.files}
    readings = session.objects.scan(metadata - sizes.keys() - session.ledger.tombstones().keys())
    for digest in sorted(digest for digest, reading in readings.items() if reading.state == "ok"):
        page.files[digest], sizes[digest] = layout.object_path(digest), readings[digest].size
    if len(page.files) > limits.BUNDLE_MEMBERS - 1000:
        raise InputError(
            f"A bundle may have at most {limits.BUNDLE_MEMBERS:,} members. Release fewer runs at a time."
        )
    return sizes


def _warnings(page: Page, cases: list[Case], privacy: Privacy) -> list[str]:
    unchecked: dict[str, list[str]] = defaultdict(list)
    for shown in page.runs:
        if shown.verdict.rests_on_word:
            unchecked[some(shown.verdict.rests_on_word, 12)].append(shown.run.id)
    warnings = [
        f"Readers will be unable to check {what} of {some(runs, 3)}, unless they supply the bytes with "
        f"--with{', or fetch what is external with --fetch-external' * bool(page.external)}."
        for what, runs in unchecked.items()
    ]
    warnings += [
        f"`release import` will refuse this release, because of {shown.run.id}: {check.detail}. "
        "Name a manifest that is gone with --withhold DIGEST, or leave the run out."
        for shown in page.runs
        for check in shown.verdict.checks
        if check.name == CHECK and not check.withheld
    ][:3]
    if not any(shown.state == "qualified" for shown in page.runs):
        warnings.append("No run in this release qualifies.")
    if patches(cases) and not privacy.include_patches:
        warnings.append("Patches of uncommitted changes are withheld. --include-patches publishes them.")
    return warnings
