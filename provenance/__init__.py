"""A content-addressed provenance store for AI benchmarks. Start from `Store`; docs/api.md has examples."""

from importlib import import_module

__version__ = "0.2.0"

# Each module is loaded on first use, so that importing this package stays quick.
# Type checkers read the same names in __init__.pyi.
_EXPORTS = {
    "api": ["Store"],
    "model.layout": ["Layout"],
    "model.reviews": ["Review", "Submission"],
    "model.scores": ["Score"],
    "model.server": ["ServedFile", "ServerReport"],
    "model.table": ["Table", "TableRow"],
    "operations.contribute.results": ["Acceptance", "SignedFile"],
    "operations.details": ["BindingDetails", "EventDetails", "ExecutionDetails", "ManifestDetails"],
    "operations.diff": ["Comparison", "Difference"],
    "operations.export": ["Export"],
    "operations.ingest.declaring": ["RunChange"],
    "operations.ingest.ingesting": ["Ingestion"],
    "operations.maintenance": ["Damage", "Erasure", "GarbageCollection", "Health"],
    "operations.query": ["Event", "RunDetails", "RunSummary"],
    "operations.record.groups": ["Descriptions"],
    "operations.record.recording": ["Recording"],
    "model.source_result": ["SourceResult"],
    "operations.restore.rerunning": ["Rerun"],
    "operations.restore.restoring": ["Restoration"],
    "operations.sync.transfer": ["Transfer"],
    "operations.usage": ["DiskUsage", "RunUsage", "Space"],
    "operations.uses": ["ReleaseUse", "Use", "Uses"],
    "operations.verify": ["KeptVerification", "Verification"],
    "release.changes": [
        "AmendedRun",
        "ExtendedRun",
        "NewRun",
        "NotedRun",
        "ReclassifiedRun",
        "RedescribedGroup",
        "ReleaseChanges",
        "ValueChange",
        "WeakerPolicy",
        "WithdrawnRun",
    ],
    "release.checking": ["ReleaseVerification", "ReleasedRun", "verify_release"],
    "release.created": ["Release", "RunsRefusedError", "Takedown"],
    "operations.publish.takedown": ["take_down"],
    "release.private_keys": ["KeyPair", "PassphraseNeededError", "generate_key"],
    "store": ["InputError", "ProvError", "RefusedError", "StoredPath", "UnavailableError"],
    "verifier.expressions": ["Expression", "NamedScore", "Reads", "Rule"],
    "verifier.policy": ["Policy", "built_in_policies", "load_policy"],
    "verifier.reviewers": ["Reviewers"],
    "verifier.verdict": ["BindingResult", "Check", "Verdict"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
