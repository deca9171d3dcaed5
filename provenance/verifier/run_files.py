"""One run's files, and whether a harness log in each place would be evidence of how that run went."""

from functools import cached_property

from provenance.formats import finding, near_misses
from provenance.formats.registry import FORMATS, PACKED, format_named
from provenance.model.history import load_records
from provenance.store import Members, Source

from .case import Case
from .evidence import Evidence, FoundLog
from .kinds import sort_of

# A longer role, such as `results_base_model`, may only say whose log it is.
NEVER_A_LOG = ("model", "weights", "video")

_CODE_ROLES = {"harness", "source", "sources", "src", "code", "repo", "repository", "package"}
_MATERIAL_ROLES = {"dataset", "datasets", "tasks", "fixtures", "input", "inputs", "baseline", "previous"}
_RESULT_ROLES = {"result", "results", "log", "logs", "output", "outputs"}
# With those that Harbor and HELM write to by default.
_RESULT_FOLDERS = {*_RESULT_ROLES, "eval_results", "eval_logs", "jobs", "benchmark_output"}
_FIXTURE_FOLDERS = {"tests", "fixtures", "testdata", "test_data", "site-packages", "node_modules"}
_FOR_SHOW = {*_FIXTURE_FOLDERS, "test", "doc", "docs", "example", "examples"}
_MODEL = "it came with the model"
_CODE, _MATERIAL = "it came with the source code", "its role names it as material, and not as a result"
_CODE_ENDINGS = (".py", ".js", ".ts", ".go", ".rs", ".java", ".c", ".cpp")


class RunFiles:
    """As one folder, so that a log finds its neighbours whichever roles hold them."""

    def __init__(self, source: Source, case: Case, evidence: Evidence, *, has_no_log: bool = False) -> None:
        """`has_no_log` is for a run in which all that looked like its log has turned out to be none."""
        self._has_no_log = has_no_log
        self._source, self._case, self._evidence = source, case, evidence
        self.outputs = case.run.execution.watched if case.run.execution else []
        self.digests: Members = {}
        self.roles: dict[str, str] = {}
        self.folder_logs: list[finding.FolderLog] = []
        """The folders that are logs themselves."""
        self.archived: set[str] = set()
        """The names of the files in archives, which are folders in all but form."""
        self.judged = {m.digest for m in case.run.manifests if format_named(m.format).is_harness_log}
        """The logs that were judged, beginning with what declared the run, which its own rules judge."""
        self.lines_roles = tuple(f"{format_named(name).lines_role}_" for name in case.run.formats)
        self.counted = {
            b.expected for role, b in case.run.bindings.items() if role.startswith(self.lines_roles)
        }
        """The samples of the logs that were judged."""
        self._parts = {(format.name,) for format in FORMATS if format.part_of in case.run.formats}
        for role, binding in case.run.bindings.items():
            if binding.kind == "commit" or not (digest := binding.expected):
                continue
            if members := evidence.members(case.run, binding):
                files = {f"{role}/{name}": member for name, member in members.items()}
            else:
                name = binding.path or role
                is_free = name not in self.digests and name.partition("/")[0] not in self._folder_roles
                files = {name if is_free else f"{role}/{name}": digest}
            self.digests |= files
            self.roles |= dict.fromkeys(files, role)

    @cached_property
    def results(self) -> set[str]:
        """The files that are logs by their neighbours. Not before archives are unpacked, which adds files."""
        return near_misses.results_among(self.digests)

    @cached_property
    def _folder_roles(self) -> set[str]:
        return {
            role for role, b in self._case.run.bindings.items() if self._evidence.members(self._case.run, b)
        }

    def covered(self, name: str) -> set[tuple[str]]:
        """The signs of the logs that the run's own rules judge in this place."""
        return self._parts if self._parts and self.roles[name] not in self._case.run.own_roles else set()

    def why_not_its_own(self, name: str) -> str | None:
        """Why a log in this place is not evidence of how this run went."""
        why = self._excuse(name)
        if why not in (_CODE, _MODEL, _MATERIAL) or self._has_another_log:
            return why
        if why == _CODE and self._is_where_a_harness_writes(name):
            return None
        is_for_show = why == _CODE and not _FOR_SHOW.isdisjoint(name.split("/")[1:-1])
        return why if is_for_show or self._has_other_results else None

    def _is_where_a_harness_writes(self, name: str) -> bool:
        role, *folders, _ = name.split("/")
        if not folders:
            return role in self._roles_with_swe_logs
        return not _RESULT_FOLDERS.isdisjoint(folders) and _FIXTURE_FOLDERS.isdisjoint(folders)

    @cached_property
    def _roles_with_swe_logs(self) -> set[str]:
        """SWE-bench writes its final report beside `logs`."""
        return {role for name, role in self.roles.items() if name.startswith(f"{role}/logs/run_evaluation/")}

    @cached_property
    def _has_another_log(self) -> bool:
        """Or a manifest or the outputs of a recorded command, which say what the run's results are."""
        run, signed = self._case.run, self._evidence.signed
        logs = (
            name for name, digest in self.digests.items() if signed.get(digest, ()) not in ((), (PACKED,))
        )
        return bool(self.outputs or run.manifests or not (self._has_no_log or all(map(self._excuse, logs))))

    def may_have_passed_over_its_log(self, logs: list[FoundLog]) -> bool:
        """Whether it would judge one of these, if it were known to have no other."""
        if self.outputs or self._case.run.manifests or not all(log.not_judged for log in logs):
            return False
        others = [log for log in logs if log.not_judged not in (_CODE, _MODEL, _MATERIAL)]
        is_any_excused = len(others) < len(logs)
        return is_any_excused and all(log.format == "unread" for log in others) and self._has_another_log

    @cached_property
    def _has_other_results(self) -> bool:
        roles = self._case.run.bindings
        return any(
            sort_of(r) not in (None, "model") or _RESULT_ROLES.intersection(r.split("_")) for r in roles
        )

    def _excuse(self, name: str) -> str | None:
        role = self.roles[name]
        if any(log.is_agents_work(name) for log in self.folder_logs if name.startswith(log.place)):
            return "it is an agent's work inside the log of another harness"
        if role in self.outputs:
            return None
        if role in self._inputs:
            return "it was there before the recorded command started"
        if role in self._folder_roles:
            if sort_of(role) == "model":
                return _MODEL
            if _RESULT_ROLES.intersection(role.split("_")):
                return None
            if _MATERIAL_ROLES.intersection(role.split("_")[-1:]):
                return _MATERIAL
            if role in self._roles_with_code and _CODE_ROLES.intersection(role.split("_")[-1:]):
                return _CODE
        elif role in ("baseline", "previous"):
            return _MATERIAL
        elif role.rstrip("_0123456789") in (*_RESULT_ROLES, "transcript"):
            return None
        has_code = role in self._roles_with_code if role in self._folder_roles else self._roles_with_code
        folders = name.split("/")[role in self._folder_roles : -1]
        return "it is a test fixture" if has_code and _FIXTURE_FOLDERS.intersection(folders) else None

    @cached_property
    def _roles_with_code(self) -> set[str]:
        return {role for name, role in self.roles.items() if name.endswith(_CODE_ENDINGS)}

    @cached_property
    def _inputs(self) -> set[str]:
        """The roles that were bound as the recorded command started, by the record of that moment."""
        run = self._case.run
        if not run.execution:
            return set()
        records, inputs = load_records(self._source, self._case.history.versions), set()
        before: dict[str, object] = {}
        for record in (records[v.id] for v in self._case.history.versions if v.id in records):
            if record.execution and record.execution.started == run.execution.started:
                same = (
                    role for role, binding in record.bindings.items() if run.bindings.get(role) == binding
                )
                inputs = {role for role in same if role not in before}
                break
            # An earlier declaration of the run may well bind its results.
            before = {} if record.execution else dict(record.bindings)
        return inputs

    def is_a_result(self, name: str) -> bool:
        role = self.roles[name]
        return role in self.outputs or not _RESULT_ROLES.isdisjoint(role.split("_"))

    def is_loose(self, name: str) -> bool:
        """Whether it may well be only a summary: it was bound on its own, or came with a model or code."""
        role = self.roles[name]
        is_alone = role not in self._folder_roles and role not in self.outputs and name not in self.archived
        return is_alone or bool(self.why_no_score(name))

    def why_it_may_be_broken(self, name: str) -> str | None:
        """Why a file in this place refuses nothing by being unreadable, or by only telling of a log."""
        return self.why_not_its_own(name) or self.why_no_score(name)

    def why_no_score(self, name: str) -> str | None:
        """A log that came with a model or code may be another run's, even where this one has no other."""
        why = self._excuse(name)
        return why if why == _MODEL or (why == _CODE and not self._is_where_a_harness_writes(name)) else None
