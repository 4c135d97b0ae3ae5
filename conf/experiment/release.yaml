# @package _global_
# The released encoder. Run `make suite` first, for the large suite's traces.
workloads:
  lattice_boltzmann: {split: train, traces: suite/traces/turing/lattice_boltzmann, truth: suite/truth/turing/lattice_boltzmann.csv}
  pagerank: {split: train, traces: suite/traces/turing/pagerank, truth: suite/truth/turing/pagerank.csv}
  nbody: {split: train, traces: suite/traces/turing/nbody, truth: suite/truth/turing/nbody.csv}
  matching: {split: train, traces: suite/traces/turing/matching, truth: suite/truth/turing/matching.csv}
  gibbs: {split: train, traces: suite/traces/turing/gibbs, truth: suite/truth/turing/gibbs.csv}
  convolution: {split: validation, traces: suite/traces/turing/convolution, truth: suite/truth/turing/convolution.csv}
  triangles: {split: validation, traces: suite/traces/turing/triangles, truth: suite/truth/turing/triangles.csv}
  options: {split: validation, traces: suite/traces/turing/options, truth: suite/truth/turing/options.csv}
  distilgpt2: {split: validation, traces: suite/traces/turing/distilgpt2, truth: suite/truth/turing/distilgpt2.csv}
label:
  generated_kernels: 4000
  designs_per_kernel: 3
  designs_per_workload: 5
  skipped_workloads: [lattice_boltzmann, pagerank, nbody, matching, gibbs, convolution, triangles, options, distilgpt2]
examples:
  generations: [ampere, ada]
model:
  head: {members: 5}
train:
  epochs: 10
  steps_per_epoch: 800
