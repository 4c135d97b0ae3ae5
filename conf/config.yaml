# The source of params.yaml: `make params` and `dvc exp run` compose it from here.
defaults:
  - workloads: corpus
  - graph: hrg
  - model: rgcn
  - train: contrastive
  - sampling: gcl
  - simulator: builtin
  - _self_
  - experiment: null

validation:
  seeds: 20
  error_budget_percent: 0.37  # below it, a higher speedup makes the better encoder

evaluation:
  seeds: 5
  rivals: [gcl-paper, exact, sieve, pka, stem-root, bbv, random]
  # Plans are carried to the traces of the same name under these directories, where they exist.
  generations: [ampere, ada]
