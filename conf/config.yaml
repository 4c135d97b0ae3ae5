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

# What the built-in model labels for training. `experiment=release` has the full sizes.
label:
  generated_kernels: 160
  designs_per_kernel: 3
  designs_per_workload: 2  # for each training and validation workload
  skipped_workloads: []  # those that would take too long to simulate

examples:
  generations: []  # such as [ampere, ada]: also train on the workloads' traces and truth under these directories

# How the sampler's constants are fitted. CalibrationSettings has more, which `-S +calibration.KEY=…` sets.
calibration:
  seeds: 8  # plans made for each program

# The gate, which compares a new encoder with the champion on the validation workloads.
validation:
  seeds: 10  # plans made for each program
  least_gain_percent: 5  # by which the prediction error must fall
  confidence: 0.9  # the share of resamples of the programs in which it must win
  program_tolerance_percent: 50  # by which one program's prediction error may rise
  sampling_tolerance_percent: 25  # by which the plans' error may rise, at equal speedup

evaluation:
  seeds: 5
  rivals: [gcl-paper, exact, sieve, pka, stem-root, bbv, random]
  rival_seeds: 2
  # Plans are carried to the traces of the same name under these directories, where they exist.
  generations: [ampere, ada]
  reports: [validation, test]  # the splits whose workloads get a report

study:
  seeds: 20  # for every method

hydra:
  run:
    dir: multirun/${now:%Y-%m-%d_%H-%M-%S}/0
  sweep:
    dir: multirun/${now:%Y-%m-%d_%H-%M-%S}
