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
  launches_per_kernel: 128
  max_nodes: 1024
  rounds: 3
model:
  widths:
  - 32
  - 32
  - 32
  - 48
  bases: 3
  dropout: 0.0
  projection_widths:
  - 48
  - 32
  head:
    width: 64
    layers: 3
    members: 3
train:
  start_from: null
  seed: 0
  epochs: 5
  truth_epochs: 2
  steps_per_epoch: 200
  patience: null
  programs_per_batch: 12
  launches_per_program: 4
  designs_per_launch: 3
  view_nodes: 96
  measured_share:
  - 0.15
  - 0.3
  learning_rate: 0.004
  weight_decay: 0.2
  within_weight: 2.0
  response_weight: 1.0
  hide_tokens: 0.02
  programs_without_graphs: 12
  input_noise: 0.25
  contrastive:
    weight: 0.01
    temperature: 0.1
    views: 3
    alike_percent: 3.0
    node_drop: 0.15
    edge_drop: 0.15
    feature_noise: 0.01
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
  skipped_workloads: []
examples:
  generations: []
calibration:
  seeds: 8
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
