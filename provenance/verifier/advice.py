"""The commands that a verdict suggests. Nothing here bears on whether a run qualifies.

Every fix is a function of this file, and a test runs each one as it is printed. Words in capitals are for
the user to fill in.
"""

from collections.abc import Iterable
from shlex import quote

from provenance.model.commits import UNNAMED
from provenance.model.records import Binding, Run


def store_bytes(binding: Binding) -> str:
    placeholder = "FOLDER" if binding.kind == "tree" else "FILE"
    return f"prov ingest --raw {quote(binding.path or placeholder)}"


def store_file(placeholder: str) -> str:
    return f"prov ingest --raw {placeholder}"


def undo_purge(digest: str, then: str = "prov ingest --raw FILE") -> str:
    return f"prov purge {digest} --undo --reason TEXT && {then}"


def supply_withheld() -> str:
    return "prov release verify BUNDLE --key KEY --with FILE"


def amend(run: Run, role: str | None = None) -> str:
    if run.execution and role in run.execution.watched:
        return run_again(run)
    name = quote(run.id)
    is_declared = run.manifests and role not in run.own_roles
    source = f"MANIFEST{_id_option(run)}" if is_declared else f"--run {name} {role or 'ROLE'}=PATH"
    return f"prov ingest {source} --amend {name} --reason TEXT"


def ingest_manifest() -> str:
    return "prov ingest MANIFEST"


def declare_by_log(run: Run) -> str:
    return f"prov ingest LOG --id {quote(run.id)}"


def bind(run: Run, roles: Iterable[str]) -> str:
    arguments = [
        f"--commit {role.removesuffix('_commit')}=DIR" if role.endswith("_commit") else f"{role}=PATH"
        for role in roles
    ]
    return f"prov ingest --run {quote(run.id)} {' '.join(arguments)}"


def bind_shard(run: Run, role: str) -> str:
    return f"prov ingest --run {quote(run.id)} {role}=SHARD"


def restate(run: Run, key: str, is_object: bool) -> str:
    name, claim = quote(run.id), quote(f"{key}={'JSON_OBJECT' if is_object else 'VALUE'}")
    return f"prov ingest --run {name} --claim {claim} --amend {name} --reason TEXT"


def read_claim(run: Run, key: str) -> str:
    name, claim = quote(run.id), quote(f"{key}={run.claims_from[key]}")
    return f"prov ingest --run {name} --claim-from {claim} --amend {name} --reason TEXT"


def give_repository(run: Run, binding: Binding) -> str:
    return f"prov verify {quote(run.id)} --repo {binding.repo or UNNAMED}=DIR"


def give_full_commit(run: Run) -> str:
    return f"prov ingest MANIFEST_WITH_THE_FULL_ID{_id_option(run)} --amend {quote(run.id)} --reason TEXT"


def capture_changes(run: Run, binding: Binding) -> str:
    commit = f"--commit {binding.repo or UNNAMED}=DIR"
    return f"prov run {quote(run.id)} --amend --reason TEXT {commit} OPTIONS -- COMMAND"


def run_again(run: Run) -> str:
    return f"prov run {quote(run.id)} --amend --reason TEXT OPTIONS -- COMMAND  # remove old outputs first"


def run_again_with_logs(run: Run) -> str:
    return f"prov run {quote(run.id)} --amend --reason TEXT --output logs=FOLDER OPTIONS -- COMMAND"


def reinstate(run: Run) -> str:
    return f"prov exclude {quote(run.id)} --undo --reason TEXT"


def approve(run: Run) -> str:
    return f"prov review {quote(run.id)} --key REVIEWERS_KEY --approve"


def pull_history() -> str:
    return "prov pull URL"


def repair_record() -> str:
    return "prov ingest ARGUMENTS  # repeat the prov ingest that declared it"


def set_policy(group: str) -> str:
    return f"prov policy use NAME --group {quote(group)}"


def _id_option(run: Run) -> str:
    """A manifest that was ingested under an id declares this run only under the same one."""
    given = next((manifest.id for manifest in run.manifests if manifest.id), None)
    return f" --id {quote(given)}" if given else ""
