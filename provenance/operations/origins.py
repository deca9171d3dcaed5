"""Where on this machine a run's manifest lay, so that suggested fixes work from wherever the user stands.

A record holds no local path. This is kept in the store's local settings, and no verdict depends on it.
"""

import json
import os
import shlex
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

from provenance.model.entries import Remarked
from provenance.model.history import History
from provenance.model.lookup import published_runs
from provenance.model.records import Binding, Run
from provenance.store import Session, settings
from provenance.verifier import Verdict, advice
from provenance.verifier.verdict import BindingResult

from .references import explain_references

_SECTION = "origins"
_FILES_IN_A_COMMAND = 20


@dataclass
class Origin:
    manifest: str
    arguments: list[str]
    """The options with which it was ingested, but for `--root`."""
    root: str | None = None
    """The one that was given, or else one that would fit."""
    absent: dict[str, list[str]] = field(default_factory=dict)
    """By role, for files that were not there: the local path, the declared path and the digest."""
    lacks_more: bool = False
    """Some absent files are not listed: there are too many, or they lie beyond the manifest's folder."""
    unnamed: bool = False
    """It gives no path for some digest whose bytes were not stored."""
    as_claim: list[str] = field(default_factory=list)
    """The keys that would keep those digests as claims."""

    def expect(self, role: str, path: str, digest: str, start: Path, manifest_folder: Path) -> None:
        local = (start / path).resolve()
        # A manifest must not talk the user into storing whatever file it names.
        if local.is_relative_to(manifest_folder) and len(self.absent) < _FILES_IN_A_COMMAND:
            self.absent[role] = [str(local), path, digest]
        else:
            self.lacks_more = True

    def command(self, amend: str | None = None) -> str:
        """Ingests the manifest again. With `amend`, the digests that name no file become claims."""
        words = ["prov", "ingest", _from_here(self.manifest), *self.arguments]
        if self.root:
            words += ["--root", _from_here(self.root)]
        if amend:
            words += [word for key in self.as_claim for word in ("--as-claim", key)]
            words += ["--amend", amend, "--reason", "TEXT"]
        return shlex.join(words)


def _from_here(path: str) -> str:
    relative = os.path.relpath(path)
    return f"./{relative}" if relative.startswith("-") else relative


def remember(session: Session, origins: dict[str, Origin | None]) -> None:
    """By run id. None forgets a run's origin."""
    known = settings.recall(session, _SECTION)
    changed = {run_id: origin for run_id, origin in origins.items() if origin or run_id in known}
    texts = {run_id: json.dumps(asdict(origin)) if origin else None for run_id, origin in changed.items()}
    settings.remember(session, _SECTION, texts)


def recall(session: Session) -> dict[str, Origin]:
    origins = {}
    for run_id, text in settings.recall(session, _SECTION).items():
        try:
            origins[run_id] = Origin(**json.loads(text))
        except (ValueError, TypeError):
            continue
    return origins


def localise_fixes(session: Session, runs: list[Run], verdicts: list[Verdict]) -> None:
    """Rewrite the fixes for absent files so that they work from here, and so that one mends them all."""
    explain_references(session, verdicts)
    _amend_if_published(session, runs, verdicts)
    origins = {} if all(verdict.qualified for verdict in verdicts) else recall(session)
    for run, verdict in zip(runs, verdicts, strict=True):
        _where_it_was_recorded(run, verdict)
        _exclude_again(session, run, verdict)
        origin = origins.get(run.id)
        if origin is None or not run.manifests or not os.path.isfile(origin.manifest):
            continue
        # Other fixes, such as undoing a purge, name no path.
        lacking = {
            result.role: run.bindings[result.role]
            for result in verdict.bindings
            if result.role not in run.own_roles
            and result.mend == advice.store_bytes(run.bindings[result.role])
        }
        command = _store_all(origin, [binding for binding in lacking.values() if binding.path])
        for number, result in enumerate(verdict.bindings):
            if result.role in lacking and lacking[result.role].path:
                verdict.bindings[number] = result._replace(mend=command)
            elif result.role in lacking and origin.unnamed and result.status == "missing":
                verdict.bindings[number] = _unnamed(result, origin, run)


def _where_it_was_recorded(run: Run, verdict: Verdict) -> None:
    """A binding keeps only its file's own name, but a command's layout has the whole path."""
    if not (layout := run.execution and run.execution.layout):
        return
    for number, result in enumerate(verdict.bindings):
        binding = run.bindings[result.role]
        if result.role in layout["paths"] and result.mend.endswith(plain := advice.store_bytes(binding)):
            path = os.path.relpath(f"/{layout['paths'][result.role]}", f"/{layout['folder']}")
            # A stranger's record must not talk the user into storing a file from elsewhere.
            if not path.startswith("..") and os.path.exists(path):
                whole = advice.store_bytes(binding._replace(path=_from_here(path)))
                mend = result.mend.removesuffix(plain) + whole
                verdict.bindings[number] = result._replace(mend=mend)


def _exclude_again(session: Session, run: Run, verdict: Verdict) -> None:
    """Without its patterns a folder would get another digest, and what was left out would be stored."""
    for number, result in enumerate(verdict.bindings):
        if result.kind == "tree" and "prov ingest --raw " in result.mend:
            remarks = History(session.ledger, run.id).of_kind(Remarked)
            causes = (r.text.partition(" left out ")[0] for r in remarks if r.digest == result.expected)
            patterns = sorted({p for cause in causes for p in f" {cause}".split(" --exclude ")[1:]})
            options = "".join(f" --exclude {shlex.quote(pattern)}" for pattern in patterns)
            verdict.bindings[number] = result._replace(mend=result.mend + options)


def _amend_if_published(session: Session, runs: list[Run], verdicts: list[Verdict]) -> None:
    """A published run gains a model only by an amendment."""
    published = cache(lambda: published_runs(session.ledger, session.objects))
    for run, verdict in zip(runs, verdicts, strict=True):
        for number, check in enumerate(verdict.checks):
            if " model=PATH" in check.mend and " --amend " not in check.mend and run.id in published():
                mend = f"{check.mend} --amend {shlex.quote(run.id)} --reason TEXT"
                verdict.checks[number] = check._replace(mend=mend)


def _store_all(origin: Origin, bindings: list[Binding]) -> str:
    if origin.lacks_more or not all(binding.role in origin.absent for binding in bindings):
        return origin.command()
    paths = dict.fromkeys(_from_here(origin.absent[binding.role][0]) for binding in bindings)
    return shlex.join(["prov", "ingest", "--raw", *paths])


def _unnamed(result: BindingResult, origin: Origin, run: Run) -> BindingResult:
    detail = "the manifest names no file for this digest, and no such bytes are stored"
    if not origin.as_claim:
        return result._replace(detail=detail)
    detail += f". If it is a file's: {result.mend}"
    return result._replace(detail=detail, mend=origin.command(amend=run.id))
