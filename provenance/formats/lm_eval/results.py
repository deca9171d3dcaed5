"""What a results file of lm-evaluation-harness states. Both its reader and its inspector ask here."""

import math
import re
from collections import Counter
from typing import Any

from provenance.common.credentials import mask
from provenance.common.names import is_role, role_of, words
from provenance.formats.log_values import Revision, as_claims, as_number, is_number, items, members
from provenance.store import sha256

from .groups import Groups
from .tasks import Task, stated_scores

ROLE_PREFIX = "samples_"

# `git describe --always` gives a prefix, or a tag, a distance and a prefix, or a bare tag with no hash.
_DESCRIBED = re.compile(r"(?:.+-\d+-g)?([0-9a-f]{7,64})(?:-dirty)?")


def text_hash(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass"))


def lowered(digest: Any) -> str | None:
    return digest.strip().lower() if isinstance(digest, str) else None


class Results:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._results = document["results"]
        self._configs, self._counts, self._hashes, subtasks = (
            members(document.get(key)) for key in ("configs", "n-samples", "task_hashes", "group_subtasks")
        )
        groups = {*members(document.get("groups")), *(name for name in subtasks if subtasks[name])}
        # A task that any part of the file names must be accounted for.
        self.tasks = sorted({*self._configs, *self._counts, *self._hashes, *(self._results.keys() - groups)})
        children = {str(child) for names in subtasks.values() for child in items(names)}
        self.top_level = sorted({*self.tasks, *groups} - children)

    def roles(self) -> dict[str, str]:
        """By task. As `samples_<task>` typed on the command line, unless two tasks would share it."""
        typed = {task: ROLE_PREFIX + task for task in self.tasks}
        roles = {task: name if is_role(name) else role_of(words(name)) for task, name in typed.items()}
        uses = Counter(roles.values())
        return {
            task: role
            if uses[role] == 1 and role.startswith(ROLE_PREFIX)
            else f"{role}_{text_hash(task)[:8]}"
            for task, role in roles.items()
        }

    def revision(self) -> Revision:
        described = lowered(self._document.get("git_hash")) or ""
        found = _DESCRIBED.fullmatch(described)
        return Revision(found[1] if found else None, described.endswith("-dirty") or None)

    def claims(self) -> dict[str, Any]:
        """`scores` has each task's plain means, and `other_scores` every other metric."""
        document, config = self._document, members(self._document.get("config"))
        scores = {task: Task(task, document).means() for task in self.tasks}
        others = {
            name: {k: v for k, v in members(stated).items() if "," in k and k not in scores.get(name, ())}
            for name, stated in self._results.items()
        }
        copied = (
            "system_instruction",
            "fewshot_as_multiturn",
            "lm_eval_version",
            "git_hash",
            "upper_git_hash",
        )
        return as_claims(
            {
                "model": document.get("model_name") or config.get("model"),
                "task": ", ".join(self.top_level),
                "scores": scores,
                "other_scores": {name: stated for name, stated in others.items() if stated},
                "samples": {task: members(self._counts.get(task)).get("effective") for task in self.tasks},
                "dataset_sizes": {
                    task: members(self._counts.get(task)).get("original") for task in self.tasks
                },
                "task_hashes": {task: lowered(digest) for task, digest in self._hashes.items()},
                "task_versions": document.get("versions"),
                "fewshot": document.get("n-shot"),
                "config": config,
                **{name: document.get(name) for name in (*copied, "date")},
            }
        )

    def facts(self) -> dict[str, Any]:
        roles, claims = self.roles(), self.claims()
        suffixes = {task: role.removeprefix(ROLE_PREFIX) for task, role in roles.items()}
        groups = Groups(
            self._document, {task: as_number(claims["samples"][task]) or 0 for task in self.tasks}
        )
        of_groups = list(groups.facts())
        of_tasks = {
            task: Task(task, self._document).facts() | {"suffix": suffix} for task, suffix in suffixes.items()
        }
        by_marks = [task for task, facts in of_tasks.items() if facts["limited_to"]]
        hashes = {
            name: {
                "stated": lowered(self._document.get(f"{name}_sha")),
                "found": text_hash(str(text)) if (text := self._document.get(name)) else None,
            }
            for name in ("chat_template", "system_instruction")
        }
        # Masked as the run's own claims are, so that the two compare and no refusal can print a key.
        stated = mask(
            {
                "tasks": list(of_tasks.values()),
                "has_false_means": any(task["false_means"] for task in of_tasks.values()),
                "groups": of_groups,
                "unexplained_groups": [
                    group
                    | {"suffixes": [suffixes[task] for task in group["tasks"]]}
                    | {"weighed_by": [of_tasks[task]["weighed_by"] for task in group["tasks"]]}
                    for group in of_groups
                    if group["method"] is None
                ],
                "headlines": self._headlines(groups),
                "tasks_off_their_share": [
                    task for task in self._off_their_share(claims) if task not in by_marks
                ],
                "counted_by_marks": by_marks,
                "claims": claims,
            }
        )
        return {**stated, **hashes, "revision": self.revision()._asdict()}

    def _headlines(self, groups: Groups) -> list[dict[str, str]]:
        """The first score of each task or group that was asked for, or else those of its members."""
        found, names, seen = [], list(self.top_level), set(self.top_level)
        for name in names:
            keys = stated_scores(self._results.get(name))
            # Older versions write a group's metrics in no fixed order.
            of_tasks = (
                key for task in groups.tasks_of(name) for key in stated_scores(self._results.get(task))
            )
            if keys:
                found.append(
                    {"name": name, "key": next((k for k in of_tasks if k in keys), next(iter(keys)))}
                )
            else:
                fresh = [child for child in groups.children(name) if child not in seen]
                seen.update(fresh)
                names += fresh
        return found

    def _off_their_share(self, claims: dict[str, Any]) -> list[str]:
        """The tasks whose number of documents is not what a `--limit` under 1 selects."""
        limit, held = as_number(claims["config"].get("limit")), claims["samples"]
        if limit is None or limit >= 1:
            return []
        sizes = {
            task: size
            for task, size in claims["dataset_sizes"].items()
            if type(size) is int and is_number(size)
        }
        shares = {task: math.ceil(size * limit) if limit > 0 else size for task, size in sizes.items()}
        # Before 0.4.7 the share is worked out for the first task, and every other gets that many too.
        most = max((held[task] for task in sizes if is_number(held[task])), default=0)
        is_carried_over = all(held[task] == min(most, size) for task, size in sizes.items())
        if is_carried_over and most in shares.values() and "lm_eval_version" not in claims:
            return []
        return [task for task, share in shares.items() if held[task] != share]
