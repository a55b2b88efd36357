- id: dqmap
  name: dqmap check
  description: Checks the data files in a commit, against [tool.dqmap.rules] in pyproject.toml or the rules in `args`.
  entry: dqmap check
  args: ["--"]
  language: python
  files: (?i)\.(csv|tsv|jsonl|ndjson|parquet|xlsx|ods)(\.(gz|bz2|xz|zst))?$
  require_serial: true
