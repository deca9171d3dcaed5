# A synthetic multiple-choice task. Paths are relative to the folder that lm_eval runs in.
task: synthetic_choose
dataset_path: json
dataset_kwargs:
  data_files:
    test: task/questions.jsonl
test_split: test
output_type: multiple_choice
doc_to_text: "{{prompt}}"
doc_to_choice: choices
doc_to_target: answer
metric_list:
  - metric: acc
    aggregation: mean
    higher_is_better: true
metadata:
  version: 1
