"""A release's own check: that each record holds all that its manifests declare."""

from provenance.common.names import some
from provenance.model.merging import lacks

from . import advice
from .case import Case
from .evidence import Declared
from .verdict import Check

CHECK = "record_holds_its_manifest"
WITHHELD = "withheld"


def manifest_checks(case: Case, declared: Declared) -> list[Check]:
    """How a run's record falls short of what the manifests declare."""
    checks = []
    declarations = declared.by_run.get(case.run.id, [])
    for manifest, run in declarations:
        # Another run may bring along an older catalog, which an amendment of this one has overtaken.
        applies = manifest in case.run.manifests or not case.history.amendments
        if applies and (lost := lacks(case.run, run)):
            detail = f"its record drops or contradicts what {manifest.name} declares: {some(lost)}"
            checks.append(Check(CHECK, False, detail, advice.ingest_manifest()))
    declaring = {manifest for manifest, _ in declarations}
    for manifest in case.run.manifests:
        if manifest in declaring:
            continue
        why = declared.unread.get(manifest)
        detail = f"its manifest {manifest.name} {f'is {why}' if why else 'does not declare it'}"
        if why == WITHHELD:
            checks.append(Check(CHECK, False, detail, withheld=True))
        else:
            checks.append(Check(CHECK, False, detail, advice.ingest_manifest()))
    return checks
