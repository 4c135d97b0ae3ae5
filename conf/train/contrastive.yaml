seed: 0
epochs: 10
steps_per_epoch: 30
batch_size: 32  # pairs of views
window_nodes: 64
learning_rate: 0.002
weight_decay: 0.01
temperature: 0.05
other_window: 0.25  # chance that a pair's second view comes from elsewhere in the launch
altered: 0.33  # chance that a window is joined by a negative with other coalescing or divergence
augmentation:
  chance: 0.5  # that a view gets each of the next three
  node_drop: 0.15
  edge_drop: 0.15
  feature_noise: 0.01
  hide_values: 0.5
  hide_tokens: 0.05
accelerator: auto
threads: 1  # the weights repeat bit for bit only at one thread count
