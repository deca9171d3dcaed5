"""`prov release import`: check a bundle, and merge it into a store."""

from pathlib import Path

from .. import graph
from ..exchange import arrival_warnings, entries_about, silent_changes
from ..history import GROUP, History
from ..store import MemoryLedger, RefusedError, Stream, now, open_session
from .checking import ReleaseVerification, checked
from .creating import PRIVATE_KINDS, record_release
from .declared import CHECK
from .keys import load_public


def import_release(root: Path, path: Path, keys: list[Path]) -> ReleaseVerification:
    """Withheld bytes do not stop an import: here they are missing, and their runs refused until they come."""
    with checked(path, [load_public(key) for key in keys], [], True, None) as found:
        result, contents = found.result, found.contents
        if not result.ok or contents is None:
            return result
        _refuse_false_records(result)
        with open_session(root, create=True) as session:
            with session.batch() as batch:

                def store(digest: str, stream: Stream) -> bool:
                    return batch.put_stream(digest, stream)

                readings = contents.source.scan(contents.source.paths, store)
                if not all(reading.seen for reading in readings.values()):
                    raise RefusedError(f"{path} changed while it was being imported.")
                batch.trees.update(found.evidence.readings.keys() & contents.ledger.trees())
            result.warnings += [
                f"{digest} was purged here, and was not imported." for digest in sorted(batch.purged)
            ]
            ledger, time = session.ledger, now()
            with ledger.turn():
                offered = entries_about(contents.ledger, (case.history for case in found.cases))
                # A bundle may bring a policy for its own new group, but never change that of yours.
                entries = [
                    entry._replace(time=time)
                    for entry in offered
                    if entry.kind not in PRIVATE_KINDS
                    and not (
                        entry.kind == "policy"
                        and entry.subject.startswith(GROUP)
                        and ledger.entries(entry.subject)
                    )
                ]
                merged = MemoryLedger(
                    [*entries, *(e for c in found.cases for e in ledger.entries(c.history.subject))]
                )
                for run_id, change in silent_changes(
                    (History(merged, run) for run in contents.runs), session.objects
                ):
                    raise RefusedError(
                        f"Nothing was imported: the bundle has a version of {run_id}, and {change}."
                    )
                added = ledger.append(entries)
            result.warnings += arrival_warnings(ledger, session.objects, added)
            record_release(session, str(result.name), str(result.digest), found.cases, found.evidence)
            graph.update(session)
        return result


def _refuse_false_records(result: ReleaseVerification) -> None:
    """A store takes its records as true to their manifests, even of runs that the bundle calls refused."""
    for run in result.runs:
        for check in (check for check in run.verdict.checks if check.name == CHECK):
            if not check.withheld:
                raise RefusedError(f"Nothing was imported, because of {run.id}: {check.detail}.")
            result.warnings.append(f"The record of {run.id} is the signer's word: {check.detail}.")
