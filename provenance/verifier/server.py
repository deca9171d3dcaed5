"""Whether the server that a recorded command used said that it held the bound model."""

from collections.abc import Iterable, Mapping

from provenance.common.names import brief, some
from provenance.model.records import Run
from provenance.model.server import BoundModel, compare
from provenance.store import Members

from . import advice
from .evidence import Evidence
from .kinds import is_weights, sort_of
from .verdict import Check, Verdict

CHECK = "server_holds_what_is_bound"

_TEMPLATE_ROLES = ("template", "chat_template")


def bound_model(run: Run, trees: Mapping[str, Members], embedded_templates: Iterable[str]) -> BoundModel:
    """An output, such as a checkpoint, is nothing that the server could have held before."""
    outputs = run.execution.watched if run.execution else ()
    files = {
        role: set(trees[binding.expected].values()) if binding.expected in trees else {binding.expected}
        for role, binding in run.bindings.items()
        if binding.expected and binding.kind in ("file", "tree") and role not in outputs
    }
    return BoundModel(
        {role: digests for role, digests in files.items() if is_weights(role)},
        {role: digests for role, digests in files.items() if _is_model_part(role, "adapter", "lora")},
        {role: digests for role, digests in files.items() if role in _TEMPLATE_ROLES},
        set(embedded_templates),
    )


def _is_model_part(role: str, *words: str) -> bool:
    return sort_of(role) == "model" and any(word in role for word in words)


def check_server(run: Run, evidence: Evidence, verdict: Verdict) -> None:
    assert run.execution and run.execution.server
    report = run.execution.server
    bound = bound_model(run, evidence.folders(run), ())
    weights = set().union(*bound.weights.values())
    served = weights.intersection(file["digest"] for file in report["weights"]) or weights
    bound.embedded_templates = {
        template
        for digest in served & evidence.inspections.keys()
        if evidence.readings[digest].state == "ok"
        for template in evidence.inspections[digest].facts.get("templates", {}).values()
    }
    roles = {*bound.weights, *bound.adapters, *bound.templates}
    unlisted = [
        binding
        for binding in verdict.bindings
        if binding.role in roles and not binding.met and binding.expected not in evidence.trees
        if binding.kind == "tree"
    ]
    if unlisted:
        withheld = all(binding.status == "withheld" for binding in unlisted)
        detail = f"needs {some([f'{binding.role} ({binding.status})' for binding in unlisted])}"
        verdict.checks.append(Check(CHECK, False, detail, withheld=withheld, blocked=not withheld))
        return

    found = compare(report, bound)
    if found.differences:
        verdict.checks.append(Check(CHECK, False, "; ".join(found.differences), advice.run_again(run)))
    elif found.matched:
        matched = ", ".join(found.matched)
        # With anything unchecked, a passed check of this name would say too much.
        if not found.unchecked:
            verdict.checks.append(Check(CHECK, True, f"{matched}, on the server's own word"))
        verdict.notes.append(
            f"it is the server's own word (llama-server {brief(report['build'], 40)}) that it held the bound "
            f"{matched}"
        )
    if projectors := [role for role in run.bindings if _is_model_part(role, "projector", "mmproj")]:
        found.unchecked.append(f"{some(projectors)}, since it does not name its projector")
    verdict.notes += (f"not checked against the server: {what}" for what in found.unchecked)
