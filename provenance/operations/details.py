"""The keys of the plain dicts inside the results of `show` and `log`."""

from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from provenance.model.layout import Layout
from provenance.model.server import ServerReport

if TYPE_CHECKING:
    from provenance.verifier.verdict import Status


class BindingDetails(TypedDict):
    """A binding as it was declared, and its present status."""

    role: str
    kind: str
    expected: str | None
    size: int | None
    path: str | None
    repo: str | None
    dirty: bool | None
    patch: str | None
    status: "Status"
    detail: str
    mend: str
    facts: NotRequired[dict[str, Any]]
    """What the inspector read in a file that is `ok`."""
    summary: NotRequired[str]


class ExecutionDetails(TypedDict):
    """How a recorded command went. Until it has ended, the last three are None."""

    command: list[str]
    started: str
    watched: list[str]
    ended: str | None
    exit_code: int | None
    faults: list[str] | None
    layout: NotRequired[Layout]
    server: NotRequired[ServerReport]


class ManifestDetails(TypedDict):
    digest: str
    format: str
    name: str
    id: str | None
    as_claim: tuple[str, ...]
    version: NotRequired[int]
    """That of the reader, where it is not 1."""


class EventDetails(TypedDict, total=False):
    """Which keys an event has depends on its kind; docs/store-format.md lists the kinds."""

    group: str | None
    reason: str | None
    digest: str | None
    name: str
    text: str
    # declared
    change: str
    version: int
    # submitted and reviewed
    key: str
    # any that was imported or accepted
    bundle: str
    bundle_digest: str
    signers: list[str]
    # pinned
    role: str
    commit: str
    # observed
    expected: str
    found: str
    path: str | None
    why: str | None
    # verified
    qualified: bool
    record: str | None
    policy: str
    policy_digest: str
    unmet: list[str]
    store: str
    state: str
    remote: bool
    here: bool
