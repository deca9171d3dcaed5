"""A verdict as the reader of a release is told it: in sentences, with no instruction for its publisher."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from provenance.common.names import some
from provenance.verifier.verdict import BindingResult, Check, Verdict

_OF_BINDINGS = {
    "missing": "Evidence is missing: {}.",
    "unstated": "No verified file states the hash that the run gives for: {}.",
    "mismatch": "Evidence is not what the run declared: {}.",
    "corrupt": "Stored evidence is damaged: {}.",
    "unresolved": "A commit was not found in any repository: {}.",
    "ambiguous": "A commit's id fits more than one commit: {}.",
    "dirty": "The code had uncommitted changes, which were not kept: {}.",
}
_OF_CHECKS = {
    "history_understood": "The run's history holds an entry that this version of prov cannot read.",
    "history_whole": "Part of the run's history is missing.",
    "record_intact": "The run's own record is missing or damaged.",
    "no_conflict": "The run was declared in ways that contradict each other.",
    "no_silent_change": "The run's record was changed with no stated reason.",
    "policy_intact": "The rules of the run's group are missing or damaged.",
    "one_policy": "The run's group has two sets of rules that disagree.",
    "binds_something": "The run names no evidence.",
}
# A rule's message, in a policy of any age, may end in a clause that tells the publisher what to do.
_INSTRUCTION = re.compile(
    r"[;.] +(?:if [^,;:]+, )?"
    r"(?:please|run|rerun|re-run|add|bind|finish|compare|give|use|pass|set|ingest|record|rename|fix|fetch|name"
    r"|save|write|correct|store|retry|`[^`]+`) (?!is )"
    # It ends where the compared values, the next file's fault or the check's age begin.
    r"(?:`[^`]*`|[^`])*?(?=: |, \S+ (?:is|has|looks) | and [\d,]+ more$| \(a newer check|$)",
    re.IGNORECASE,
)
_PUBLISHERS_OWN_WORDS = ("excluded: ", "these bytes were purged: ")
_COMPARED = re.compile(r"(?:^|: )(?=\S*(?:\$\w|\b(?:claims|bindings|artifacts)[.\[]))")


def for_readers(verdict: Verdict) -> Verdict:
    """The same outcome. The one fix that is left is the reader's own: to supply what is withheld."""
    bindings = [
        b._replace(detail=without_instructions(b.detail), mend=b.mend * (b.status == "withheld"))
        if not b.met
        else b
        for b in verdict.bindings
    ]
    checks = [
        c if c.passed else c._replace(detail=without_instructions(c.detail), mend="") for c in verdict.checks
    ]
    return replace(verdict, bindings=bindings, checks=checks, advice=[])


def reasons_of(verdict: Verdict, state: str, stated: Sequence[str]) -> list[str]:
    """The most telling first, given the state and the reasons that the publisher gives the run."""
    if state == "excluded":
        return list(stated)
    seen = [failure for failure in verdict.failures if not _is_withheld(failure)]
    roles = defaultdict(list)
    for failure in seen:
        if isinstance(failure, BindingResult):
            roles[_fault(failure)].append(spoken(failure.role))
    of_bindings = {fault: _OF_BINDINGS[fault].format(some(names)) for fault, names in roles.items()}
    sentences = [_of_check(f) if isinstance(f, Check) else of_bindings[_fault(f)] for f in seen]
    # The publisher also saw the bytes that are withheld here.
    explained = {failure.name if isinstance(failure, Check) else failure.role for failure in seen}
    explained |= {check.name for check in verdict.checks if check.blocked}
    names = (reason.rpartition(": ")[0] for reason in stated)
    sentences += [
        f"The publisher found a fault that cannot be seen in what is published: {spoken(name)}."
        for name in names
        if name not in explained
    ]
    return list(dict.fromkeys(sentences))


def spoken(name: str) -> str:
    return name.replace("_", " ")


def without_instructions(detail: str) -> str:
    if detail.startswith(_PUBLISHERS_OWN_WORDS):
        return detail
    message = _COMPARED.split(detail)[0]
    return _INSTRUCTION.sub("", message) + detail.removeprefix(message)


def _is_withheld(failure: BindingResult | Check) -> bool:
    return failure.withheld if isinstance(failure, Check) else failure.status == "withheld"


def _fault(binding: BindingResult) -> str:
    return "unstated" if binding.kind == "identity" and binding.status == "missing" else binding.status


def _of_check(check: Check) -> str:
    if check.name in _OF_CHECKS:
        return _OF_CHECKS[check.name]
    # The values that a rule compared are listed with the checks.
    message = _COMPARED.split(without_instructions(check.detail))[0].rstrip(".")
    if check.name.endswith("_is_whole"):
        role = spoken(check.name.removesuffix("_is_whole"))
        return f"The file “{role}” is incomplete, or is not what it claims to be: {message}."
    if not message or message.startswith("could not be evaluated"):
        return f"The run does not pass the check “{spoken(check.name)}”."
    starts_with_a_word = message.partition(" ")[0].isalpha()
    return f"{message[0].upper()}{message[1:]}." if starts_with_a_word else f"{message}."
