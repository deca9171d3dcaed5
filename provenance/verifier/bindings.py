"""The status of each binding, given the evidence."""

from provenance.common.names import byte_size, counted
from provenance.model.records import Binding

from . import advice
from .case import Case
from .evidence import Evidence
from .verdict import BindingResult, Outcome


def judge_bindings(case: Case, evidence: Evidence) -> list[BindingResult]:
    bindings = case.run.bindings
    outcomes: dict[str, Outcome] = {}
    # Identities lean on the verified files, and a dirty commit on its patch.
    for binding in bindings.values():
        if binding.kind in ("file", "tree") and binding.expected:
            outcomes[binding.role] = _content(binding, binding.expected, case, evidence)
    files = dict(outcomes)
    for binding in bindings.values():
        if binding.kind == "commit":
            from .commit_bindings import judge_commit

            outcomes[binding.role] = judge_commit(binding, case, evidence, files)
        elif binding.expected is None:
            outcomes[binding.role] = "unknown", "not recorded", ""
        elif binding.kind == "identity":
            from .identities import judge_identity

            stored = _content(binding, binding.expected, case, evidence)
            outcomes[binding.role] = judge_identity(binding.expected, stored, case, evidence, files)
    return [BindingResult(b.role, b.kind, b.expected, *outcomes[b.role]) for b in bindings.values()]


def _content(binding: Binding, digest: str, case: Case, evidence: Evidence) -> Outcome:
    reading = evidence.readings[digest]
    if reading.state != "ok":
        from .absences import judge_absence

        return judge_absence(binding, digest, case, evidence)
    size = reading.size
    if members := evidence.members(case.run, binding):
        if any(evidence.readings[member].state != "ok" for member in members.values()):
            from .absences import judge_absent_members

            return judge_absent_members(binding, members, evidence)
        size = sum(evidence.readings[member].size for member in members.values())
        detail = f"{counted(len(members), 'file')}, {byte_size(size)}"
    elif binding.kind == "tree":
        detail = "the stored bytes are not the listing of a folder"
        return "mismatch", detail, advice.amend(case.run, binding.role)
    else:
        detail = byte_size(size)
        if evidence.inspections[digest].format == "listing":
            from .listings import is_meant_as_a_list, is_surely_a_file

            if not (is_meant_as_a_list(binding, size) or is_surely_a_file(binding, case.run)):
                detail = "only the listing of this folder is stored (a newer check than those of prov 0.1.0)"
                return "missing", detail, advice.store_bytes(binding._replace(kind="tree"))
    if binding.size not in (None, size, reading.size):
        detail = f"declared as {binding.size:,} bytes, but the bytes with this digest are {size:,}"
        return "mismatch", detail, advice.amend(case.run, binding.role)
    if binding.path in case.history.changed_files.get(digest, ()):
        detail += f", though {binding.path} itself differed"
    return "ok", detail, ""
