"""Noticing that a release asks less of some runs than it seems to. It is allowed, but never quiet."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import filterfalse
from typing import NamedTuple

from provenance.common.names import some
from provenance.formats.registry import FORMATS
from provenance.model.records import Run
from provenance.verifier import Case, Policy
from provenance.verifier.expressions import Expression, NamedScore, Rule
from provenance.verifier.group_policy import policies_set_for
from provenance.verifier.harness_policy import harness_part
from provenance.verifier.policy import built_in_names, built_in_policies, from_sources, label_of, of_format
from provenance.verifier.reviewers import Reviewers
from provenance.verifier.scoring import is_score, named_numbers

from .bundle import Contents
from .changes import WeakerPolicy, group_label

_OF_HARNESSES = {format.name: format.policy for format in FORMATS if format.is_harness_log}


class Judged(NamedTuple):
    run: Run
    policy: Policy
    is_set: bool = False
    """Whether its group is known to have been given a policy."""
    headline: str | None = None

    @classmethod
    def of(cls, case: Case) -> "Judged":
        return cls(case.run, case.policy, headline=case.headline)


def groups_without_policy(judged: Sequence[Judged], gone: Sequence[Judged] = ()) -> list[str]:
    """A warning for each group that has no policy where another has, or had in the last release."""
    levels: dict[str | None, set[int]] = defaultdict(set)
    for one in (*judged, *(one for one in gone if _level(one) == 2)):
        levels[one.run.group].update([] if has_no_score_of_its_own(one) else [_level(one)])
    # The rules of one run's format do nothing for the others of its group.
    by_group = {group: 2 if 2 in found else min(found, default=0) for group, found in levels.items()}
    strictest = max(by_group.values(), default=0)
    others = sorted(str(group or "no group") for group, level in by_group.items() if level == strictest)
    return [
        f"NO POLICY: {group_label(group)} has no policy of its own, unlike {some(others, 3)}. Its runs are "
        f"held only to {'the rules of their format' if level else 'their bindings and any harness logs'}."
        for group, level in by_group.items()
        if level < strictest
    ]


def unannounced(cases: Sequence[Case], contents: Contents, announced: Sequence[str]) -> list[str]:
    """The warnings that the publisher did not give, as 0.1.0 gives none."""
    chosen = list(map(Judged.of, cases))
    groups = {group for case in cases if (group := case.run.group)}
    set_for = {group: policies_set_for(contents.ledger, contents.source, group) for group in groups}
    # A built-in policy is set by its name, so the bundle may hold an earlier wording of the same.
    own = [
        Judged(run, policy)
        for run, used, *_ in chosen
        for policy in filter(None, set_for.get(run.group or "", ()))
        if not (label_of(policy) == label_of(used) and label_of(used) in built_in_names())
    ]
    warned = set(map(_subject, announced))
    found = (*groups_without_policy(chosen), *overridden(own, chosen))
    return [warning for warning in found if _subject(warning) not in warned]


def _subject(warning: str) -> tuple[str, str]:
    """Less the runs and other groups that it names, which differ where only some runs are checked."""
    return warning.partition(", unlike")[0].partition(" (")[0], warning.partition(" is judged under ")[2]


def weaker_policies(before: Sequence[Judged], after: Sequence[Judged]) -> list[WeakerPolicy]:
    """A run is held to its own earlier policy, and one that is new to a group to what all of that was."""
    of_run = {judged.run.id: judged for judged in before}
    of_group: dict[str | None, dict[tuple[str, ...], Judged]] = defaultdict(dict)
    for judged in filterfalse(has_no_score_of_its_own, before):
        of_group[judged.run.group].setdefault(judged.policy.sources, judged)
    found: dict[tuple[object, ...], WeakerPolicy] = {}
    for now in (one for one in after if one.run.bindings or _level(one) == 2):
        (run, policy, *_), was = now, of_run.get(now.run.id)
        is_first_scored = was and has_no_score_of_its_own(was) and not has_no_score_of_its_own(now)
        is_new = not was or was.run.group != run.group or is_first_scored
        others = of_group[run.group].values() if is_new else ()
        joined = [other.policy for other in others if not _is_only_another_harness(other, now)]
        for earlier in filter(None, (was and [was.policy], joined)):
            # Two harnesses' policies may have no rule in common.
            if all(losses := [_lost(old, policy, run) for old in earlier]):
                lost = sorted(set.intersection(*losses) or losses[0])
                weaker = WeakerPolicy(run.group, [], earlier[0].name, policy.name, lost)
                found.setdefault((weaker.group, weaker.old, weaker.new, *lost), weaker).runs.append(run.id)
                break
    return list(found.values())


def _is_only_another_harness(earlier: Judged, now: Judged) -> bool:
    """A log is judged by the rules of its own harness, also among the outputs of a recorded command."""
    if now.run.formats:
        has_its_own = label_of(now.policy) in map(_OF_HARNESSES.get, now.run.formats)
    else:
        has_its_own = _is_scored_by_its_outputs(now)
    return has_its_own and not earlier.is_set and label_of(earlier.policy) in _OF_HARNESSES.values()


def _is_scored_by_its_outputs(judged: Judged) -> bool:
    """A score that it merely claims may rest on no log."""
    claimed = named_numbers(judged.run.claims)
    return bool(judged.run.execution) and not any(
        is_score(at) or n == judged.headline for n, at, _ in claimed
    )


def has_no_score_of_its_own(judged: Judged) -> bool:
    """An attempt with no record, or a recorded harness. Neither shows what its group asks of a score."""
    run = judged.run
    # With no id, it stands for a policy that was carried.
    return bool(run.id) and not _level(judged) and (not run.bindings or _is_scored_by_its_outputs(judged))


def stands_for_its_group(judged: Judged, had: Sequence[Policy]) -> bool:
    """Whether a release that has it would say so, if its group were now asked less than `had`."""
    if not has_no_score_of_its_own(judged):
        return True
    return bool(judged.run.bindings) and not all(label_of(policy) in _OF_HARNESSES.values() for policy in had)


def overridden(of_groups: Sequence[Judged], chosen: Sequence[Judged]) -> list[str]:
    """A warning wherever the policy that was chosen for a release asks less than a group's own."""
    return [
        f"WEAKER POLICY: {group_label(weaker.group)} ({some(weaker.runs, 3)}) is judged under {weaker.new}, "
        f"and not under its own policy {weaker.old}. Not checked: {some(weaker.lost, 12)}."
        # Two stores may have given a group a policy each.
        for own in dict.fromkeys(judged.policy for judged in of_groups)
        for weaker in weaker_policies([judged for judged in of_groups if judged.policy == own], chosen)
    ]


def _level(judged: Judged) -> int:
    """0 if nothing is asked of the run, 1 if only what its format always asks, 2 if a policy was chosen."""
    run, policy, *_ = judged
    own = [of_format(name) for name in run.formats]
    asks_something = (
        policy.require or policy.require_source or policy.rules or policy.reviewers or policy.scores
    )
    if asks_something and label_of(policy) not in (found.name for found in own):
        return 2
    return int(any(found.require or found.rules for found in (policy, *own)))


def _lost(old: Policy, new: Policy, run: Run) -> set[str]:
    if old.sources == new.sources:
        return set()
    rules = [*new.rules, *(rule for name in run.formats for rule in of_format(name).rules)]
    tests = set(map(_test, rules))
    dropped = [rule for rule in old.rules if _test(rule) not in tests]
    if dropped:
        # A built-in rule is worded anew from one version of prov to the next.
        ours = {_test(rule) for policy in built_in_policies() for rule in policy.rules}
        reworded = {rule.name for rule in rules if _test(rule) in ours}
        dropped = [rule for rule in dropped if rule.name not in reworded or _test(rule) not in _built_in(old)]
    roles = {f"the role {role}" for role in old.require if role not in new.require}
    roles |= {
        f"the review by {some([name for _, name in was.keys])}" for was in old.reviewers if _eased(was, new)
    }
    roles |= {f"the source of {name}" for name in old.require_source if name not in new.require_source}
    scores = [*new.scores, *(score for name in run.formats for score in of_format(name).scores)]
    eased = [score for score in old.scores if _asked_of(score) not in map(_asked_of, scores)]
    if eased and label_of(old) not in built_in_names():
        roles |= {f"the score {score.name}" for score in eased}
    confirmed = {path for rule in rules for path in rule.confirms}
    kept = [rule for rule in old.rules if _test(rule) in tests and _test(rule) not in _built_in(old)]
    figures = {(name, _plain(value)) for rule in rules for name, value in rule.figures}
    roles |= {
        f"the figure {n}" for rule in kept for n, value in rule.figures if (n, _plain(value)) not in figures
    }
    roles |= {f"the claim {path}" for rule in kept for path in rule.confirms if path not in confirmed}
    if (part := harness_part(old)) and not harness_part(new) and len(old.rules) > len(part.rules):
        roles.add("its added rules, for a run's further logs")
    return roles | {f"the rule {rule.name}" for rule in dropped}


@cache
def _built_in(policy: Policy) -> set[tuple[object, ...]]:
    """What it asks through a policy that came with some version of prov. An edited copy is the user's own."""
    chain = (from_sources(policy.sources[start:], policy.name) for start in range(len(policy.sources)))
    return {_test(rule) for part in chain if label_of(part) in built_in_names() for rule in part.rules}


def _eased(was: Reviewers, new: Policy) -> bool:
    """Whether fewer or other keys can now approve, or one can no longer reject."""
    keys, listed = dict(was.keys).keys(), {key for now in new.reviewers for key, _ in now.keys}
    needed = (now.at_least - len(dict(now.keys).keys() - keys) for now in new.reviewers)
    return max([0, *needed]) < was.at_least or not keys <= listed


def _asked_of(score: NamedScore) -> tuple[str, ...]:
    return tuple(map(_plain, (score.when, score.value, score.n, score.of, score.caveats)))


def _plain(expression: Expression | None) -> str:
    return " ".join(expression.text.split()) if expression else ""


def _test(rule: Rule) -> tuple[object, ...]:
    """What a rule asks, whatever it is called and however it is laid out."""
    return _plain(rule.when), _plain(rule.expect), rule.each
