"""lm-evaluation-harness results."""

from typing import Any

from provenance.artifacts.inspection import Inspectors
from provenance.formats.format import Format, lazy

_SIGNS = ("n-samples", "n-shot", "task_hashes", "lm_eval_version")


def is_results(document: Any) -> bool:
    if not isinstance(document, dict) or not isinstance(document.get("results"), dict):
        return False
    return any(sign in document for sign in _SIGNS)


FORMAT = Format(
    "lm-eval",
    recognises_json=is_results,
    read=lazy("lm_eval.reader.read"),
    # `--output_path NAME.json` writes NAME_<time>.json.
    signs=(
        (b'"results"', b'"alias"'),
        (b'"results"', b'"n-samples"'),
        (b'"results"', b'"n-shot"'),
        (b'"results"', b'"group_subtasks"'),
        (b'"results"', b',none"'),
        # With its keys sorted, the results come last.
        (b'"chat_template_sha"',),
        (b'"config"', b'"model_args"', b'"bootstrap_iters"'),
    ),
    hints=((b'"configs"', b'"doc_to_text"'), (b'"samples"', b'"doc_id"', b'"doc"')),
    tried_in_folder=("results_*.json", "*_????-??-??T??-??-??*.json"),
    inspectors=Inspectors(tally=lazy("lm_eval.samples.start"), document=lazy("lm_eval.facts.facts_of")),
    scores=lazy("lm_eval.scores.scores"),
    policy="lm-eval",
    is_harness_log=True,
    lines_role="samples",
)
