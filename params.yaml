workloads:
  wavefront:
    split: train
    traces: data/turing/wavefront.tar.xz
  gaussian:
    split: train
    traces: data/turing/gaussian.tar.xz
  bfs:
    split: train
    traces: data/turing/bfs.tar.xz
  multigrid:
    split: train
    traces: data/turing/multigrid.tar.xz
  matmul:
    split: train
    traces: data/turing/matmul.tar.xz
  tensor_mlp:
    split: train
    traces: data/turing/tensor_mlp.tar.xz
  particles:
    split: train
    traces: data/turing/particles.tar.xz
  sort:
    split: train
    traces: data/turing/sort.tar.xz
  kmeans:
    split: validation
    traces: data/turing/kmeans.tar.xz
  fft:
    split: validation
    traces: data/turing/fft.tar.xz
  lu:
    split: validation
    traces: data/turing/lu.tar.xz
  cg:
    split: validation
    traces: data/turing/cg.tar.xz
  transformer:
    split: validation
    traces: data/turing/transformer.tar.xz
graph:
  max_kernels: 100
  launches_per_kernel: 16
  max_nodes: 20000
model:
  widths:
  - 64
  - 128
  - 128
  bases: 2
  dropout: 0.1
  head_widths: null
train:
  seed: 0
  epochs: 8
  steps_per_epoch: 25
  batch_size: 32
  window_nodes: 64
  learning_rate: 0.002
  weight_decay: 0.01
  temperature: 0.1
  other_window: 0.25
  other_launch: 0.5
  other_coalescing: 0.22
  other_lanes: 0.0
  augmentation:
    chance: 0.5
    node_drop: 0.15
    edge_drop: 0.15
    feature_noise: 0.01
    change_lanes: 0.5
    hide_values: 0.5
    hide_tokens: 0.05
  accelerator: auto
  threads: 1
sampling:
  method: gcl
  target_error_percent: null
  seed: 0
simulator:
  name: builtin
  configs: []
  launch_latency: 0
label:
  generated_kernels: 160
  designs_per_kernel: 3
  designs_per_workload: 2
validation:
  seeds: 10
  least_gain_percent: 5
  confidence: 0.9
  program_tolerance_percent: 50
  sampling_tolerance_percent: 25
evaluation:
  seeds: 5
  rivals:
  - gcl-paper
  - exact
  - sieve
  - pka
  - stem-root
  - bbv
  - random
  rival_seeds: 2
  generations:
  - ampere
  - ada
  reports:
  - validation
  - test
study:
  seeds: 20
  seeds_per_target: 4
  target_errors_percent:
  - 0.8
  - 0.95
  - 1.1
  - 1.25
  - 1.4
