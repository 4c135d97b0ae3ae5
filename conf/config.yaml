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
  rival_seeds: 2
  # Plans are carried to the traces of the same name under these directories, where they exist.
  generations: [ampere, ada]
  reports: [validation, test]  # the splits whose workloads get a report

study:
  seeds: 20  # for every method
  seeds_per_target: 4  # for every embedder
  target_errors_percent: [0.8, 0.95, 1.1, 1.25, 1.4]

hydra:
  run:
    dir: multirun/${now:%Y-%m-%d_%H-%M-%S}/0
  sweep:
    dir: multirun/${now:%Y-%m-%d_%H-%M-%S}
