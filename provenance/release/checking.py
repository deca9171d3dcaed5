"""`prov release verify`: with only a bundle and a key, work out every verdict again."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from provenance.common.arguments import StrPath, paths_of, several
from provenance.common.names import nearest, some
from provenance.common.signatures import Quorum, fingerprint, load_public
from provenance.model.entries import read
from provenance.model.history import RUN, History
from provenance.store import InputError, RefusedError, reporting_io_errors
from provenance.verifier import Case, Evidence, Policy, Verdict, decide_all, gather, load_policy, open_cases
from provenance.verifier.evidence import Declared

from .bundle import Bundle, BundleSource, Contents
from .layout import SCORES_CSV, SCORES_JSON
from .opening import open_bundle
from .score_table import differences

if TYPE_CHECKING:
    from .changes import ReleaseChanges


@dataclass
class ReleasedRun:
    verdict: Verdict
    """Worked out here, from the bundle's bytes."""
    called: str
    """What the publisher says: `qualified`, `refused` or `excluded`."""
    qualified: bool
    """Whether the publisher and the verdict both say so, counting the signer's word if it was accepted."""
    reasons: list[str]
    amendments: list[str]
    manifests: list[str]

    @property
    def id(self) -> str:
        return self.verdict.id

    def to_json(self) -> dict[str, Any]:
        own = {key: value for key, value in vars(self).items() if key != "verdict"}
        return {**self.verdict.to_json(), **own, "rests_on_word": self.verdict.rests_on_word}


@dataclass
class ReleaseVerification:
    authentic: bool = False
    """One of the keys signed it."""
    intact: bool = False
    """Its files are exactly those that were signed."""
    follows_previous: bool | None = None
    problems: list[str] = field(default_factory=list)
    name: str | None = None
    digest: str | None = None
    created: str | None = None
    signer: str | None = None
    signers: list[str] = field(default_factory=list)
    """Those of the given keys that signed it. `signer` is the first."""
    previous: dict[str, str] | None = None
    runs: list[ReleasedRun] = field(default_factory=list)
    withdrawn: dict[str, str] = field(default_factory=dict)
    external: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    changes: "ReleaseChanges | None" = None
    """Since the previous release, if one was given."""
    only_runs: list[str] | None = None
    """If not all was checked, the runs that were. Then `intact` is only about the files that they need."""
    saw_extra_files: bool = False
    """Whether files beside the signed ones would have been noticed. Over HTTP they cannot be."""
    taken_down: dict[str, str] = field(default_factory=dict)
    """By digest, why its site no longer has an artifact of this release."""
    effects: list[str] = field(default_factory=list)
    """Of an import, what it adds to the store or changes there."""

    @property
    def qualified(self) -> bool:
        """Whether it calls some run qualified, and every such run is. Of named runs, whether all are."""
        called = [run for run in self.runs if run.called == "qualified" or self.only_runs]
        return bool(called) and all(run.qualified for run in called)

    @property
    def ok(self) -> bool:
        """Whether all that it says is true. A release may honestly disclose nothing but refused runs."""
        is_true = all(run.qualified for run in self.runs if run.called == "qualified")
        is_empty = not self.runs and not self.withdrawn
        return self.authentic and self.intact and not is_empty and is_true and not self.problems

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "qualified": self.qualified,
            **vars(self),
            "runs": [run.to_json() for run in self.runs],
            "changes": self.changes and self.changes.to_json(),
        }


@dataclass(frozen=True)
class Checking:
    """What to check, and with what help."""

    supplied: Sequence[Path] = ()
    trust: bool = False
    policy: Policy | None = None
    runs: Sequence[str] = ()
    fetch_external: bool = False
    keep: bool = False
    """Keep all that is fetched, since it will be read again."""


@dataclass
class Checked:
    """A bundle that is still open, for whoever wants more of it than the result."""

    result: ReleaseVerification
    contents: Contents | None = None
    cases: list[Case] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)
    bundle: Bundle | None = None


def verify_release(
    bundle: StrPath,
    keys: StrPath | Iterable[StrPath],
    *,
    with_files: StrPath | Iterable[StrPath] = (),
    trust_withheld: bool = False,
    policy: StrPath | None = None,
    previous: StrPath | None = None,
    runs: str | Iterable[str] = (),
    fetch_external: bool = False,
    threshold: int = 1,
) -> ReleaseVerification:
    """Check a bundle or a site, on disk or at a URL, against public keys that you got elsewhere.

    It needs no store or repository. With `runs`, only what those need is read. `fetch_external` lets it ask
    other hosts, for the artifacts that the release leaves out and when it is redirected. `threshold` is how
    many different keys must have signed it.
    """
    public = [load_public(path) for path in paths_of(keys)]
    if not 0 < threshold <= max(1, len(set(map(fingerprint, public)))):
        raise InputError("--threshold must be from 1 to the number of different keys that you give.")
    chosen = None if policy is None else load_policy(policy)
    how = Checking(paths_of(with_files), trust_withheld, chosen, several(runs), fetch_external)
    with checked(bundle, Quorum(public, threshold), how) as found:
        if previous is not None and found.bundle and found.contents:
            from .comparing import compare_with_previous

            result = found.result
            result.changes, problems = compare_with_previous(
                found.bundle, found.contents, previous, public, fetch_external
            )
            result.warnings += (
                [w for w in result.changes.warnings if w not in result.warnings] if result.changes else []
            )
            result.follows_previous = not problems
            result.problems += problems
        return found.result


@contextmanager
def checked(place: StrPath, keys: Sequence[Ed25519PublicKey], how: Checking) -> Iterator[Checked]:
    found = Checked(result := ReleaseVerification())
    with reporting_io_errors(), ExitStack() as held:
        try:
            # 1. The signature, then the types, then the signed listings.
            bundle = held.enter_context(
                open_bundle(place, keys, other_hosts=how.fetch_external, keep=how.keep)
            )
        except RefusedError as error:
            result.problems.append(str(error))
        else:
            _check(bundle, found, how, held)
        yield found


def _check(bundle: Bundle, found: Checked, how: Checking, held: ExitStack) -> None:
    result, said = found.result, bundle.statement
    result.authentic, result.name, result.digest, result.created = True, said.name, said.digest, said.created
    result.signer = next(iter(said.signers), None)
    result.signers, result.previous, result.warnings = said.signers, said.previous, bundle.warnings
    result.only_runs = sorted(set(how.runs)) or None
    result.saw_extra_files = bundle.sees_extra_files and not how.runs
    if bundle.listed:
        try:
            # 2. Every verdict, from bytes that are hashed as they are read.
            _judge(bundle, found, how, held)
        except RefusedError as error:
            result.problems.append(str(error))
        # 3. Every file that no verdict needed, and every file that is not as signed.
        bundle.compare(every_file=not how.runs)
    result.intact = not bundle.problems
    # A file that stopped the verdicts is named once.
    named = {problem.partition(" was changed")[0] for problem in bundle.problems}
    result.problems[:] = bundle.problems + [
        p for p in result.problems if p.partition(" was changed")[0] not in named
    ]


def _judge(bundle: Bundle, found: Checked, how: Checking, held: ExitStack) -> None:
    contents, result = bundle.contents(), found.result
    source, ledger = contents.source, contents.ledger
    if differing := sorted(
        {subject.removeprefix(RUN) for subject in ledger.subjects(RUN)} ^ contents.runs.keys()
    ):
        raise RefusedError(f"The bundle's list of runs and its ledger disagree about {some(differing)}.")
    for run_id in sorted(set(how.runs) - contents.runs.keys()):
        if run_id in contents.withdrawn:
            raise RefusedError(f"This release withdraws {run_id}: {contents.withdrawn[run_id]}")
        raise InputError(f"This release has no run {run_id}.{nearest(run_id, contents.runs)}")
    if how.supplied:
        from .supplying import supply

        result.warnings += supply(source, how.supplied)
    if how.fetch_external and contents.external:
        from .external import fetching_external

        held.enter_context(fetching_external(contents, result.problems, keep=how.keep))

    histories = [History(ledger, run_id) for run_id in result.only_runs or contents.runs]
    cases = open_cases(
        ledger, source, histories, lambda run: how.policy or bundle.policy(contents.runs[run]["policy"])
    )
    result.warnings += dict.fromkeys(warning for case in cases for warning in case.policy.warnings)
    evidence = replace(gather(source, ledger, cases), declared=_declared(source, cases))
    for case, verdict in zip(cases, decide_all(cases, evidence), strict=True):
        said = contents.runs[case.run.id]
        if "hidden_caveats" in said:
            from .hidden_caveats import add_hidden

            add_hidden(verdict, said["hidden_caveats"])
        # The signer has not said that withheld outputs are logs of the harness which the reader asks for.
        trust = how.trust and not (how.policy and "logs_qualify" in verdict.rests_on_word)
        holds = said["state"] == "qualified" and (verdict.qualifies_on_trust if trust else verdict.qualified)
        manifests = [manifest.name for manifest in case.run.manifests]
        result.runs.append(
            ReleasedRun(verdict, said["state"], holds, said["reasons"], case.history.amendments, manifests)
        )
    # What a missing or changed file leads to would only bury the news of it.
    if all(bundle.is_sound.values()):
        result.problems += [] if how.runs else _strays(contents, cases, evidence)
        if bundle.listed.keys() & {SCORES_JSON, SCORES_CSV}:
            _check_table(bundle, contents, cases, evidence, result, how)
    absent = {digest for digest, reading in evidence.readings.items() if reading.state == "withheld"}
    result.taken_down = {d: bundle.taken_down[d] for d in sorted(absent & bundle.taken_down.keys())}
    result.withdrawn, result.external = contents.withdrawn, contents.external
    result.warnings += contents.policy_warnings
    if not how.policy and any(case.run.group for case in cases):
        from .strictness import unannounced

        result.warnings += unannounced(cases, contents, result.warnings)
    found.bundle, found.contents, found.cases, found.evidence = bundle, contents, cases, evidence


def _check_table(
    bundle: Bundle,
    contents: Contents,
    cases: list[Case],
    evidence: Evidence,
    result: ReleaseVerification,
    how: Checking,
) -> None:
    if differing := differences(bundle, contents, cases, evidence, [run.verdict for run in result.runs]):
        from .score_faults import weigh_differences

        is_helped = bool(how.supplied or how.policy or contents.source.external)
        problems, warnings = weigh_differences(bundle, evidence, differing, is_helped)
        result.problems += problems
        result.warnings += warnings


def _strays(contents: Contents, cases: list[Case], evidence: Evidence) -> list[str]:
    """A stray object may be a manifest that was dropped from its record."""
    named = {digest for entry in contents.ledger.everything() for digest in read(entry).essential_objects}
    named |= evidence.readings.keys() | {manifest.digest for case in cases for manifest in case.run.manifests}
    strays = sorted(contents.source.own.keys() - named)
    return [f"The bundle holds objects that no run accounts for: {some(strays, 3)}."] if strays else []


def _declared(source: BundleSource, cases: list[Case]) -> Declared:
    if not any(case.run.manifests for case in cases):
        return Declared({}, {})
    from .declared import declared_by, read_manifests

    return declared_by(read_manifests(source, cases))
