# The same synthetic questions, answered by generating text. Two filters give two rows for each question.
task: synthetic_complete
dataset_path: json
dataset_kwargs:
  data_files:
    test: task/questions.jsonl
test_split: test
output_type: generate_until
doc_to_text: "{{prompt}}"
doc_to_target: "{{choices[answer]}}"
generation_kwargs:
  until: ["\n"]
  max_gen_toks: 4
  do_sample: false
filter_list:
  - name: whole
    filter:
      - function: remove_whitespace
      - function: take_first
  - name: first-word
    filter:
      - function: regex
        regex_pattern: "(\\w+)"
      - function: take_first
metric_list:
  - metric: exact_match
    aggregation: mean
    higher_is_better: true
metadata:
  version: 1
