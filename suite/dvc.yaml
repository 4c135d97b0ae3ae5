# Makes the large suite's traces, and checks them against manifest.json. It needs nvcc.
# The pipeline at the top of the repository does not depend on this one. See docs/evaluation/workloads.md.
vars:
  - programs.toml

stages:
  turing:
    foreach: ${programs}
    do:
      cmd: python -m gcl_sampler.corpus.suite trace --suite . --design turing ${key}
      deps: &deps [programs, manifest.json]
      outs:
        - traces/turing/${key}: {cache: false}

  ampere:
    foreach: ${designs.ampere.programs}
    do:
      cmd: python -m gcl_sampler.corpus.suite trace --suite . --design ampere ${item}
      deps: *deps
      outs:
        - traces/ampere/${item}: {cache: false}
