seed: 0
epochs: 8
steps_per_epoch: 25
batch_size: 32  # pairs of views
window_nodes: 64
learning_rate: 0.002
weight_decay: 0.01
temperature: 0.1
other_window: 0.25  # chance that a pair's second view comes from elsewhere in the launch
other_launch: 0.5  # or from another launch of the kernel that coalesces alike
other_coalescing: 0.22  # chance that a window is joined by a negative: its copy with other coalescing
other_lanes: 0.0  # or with other active lanes
augmentation:
  chance: 0.5  # that a view gets each of the next three
  node_drop: 0.15
  edge_drop: 0.15
  feature_noise: 0.01
  change_lanes: 0.5
  hide_values: 0.5
  hide_tokens: 0.05
accelerator: auto
threads: 1  # the weights repeat bit for bit only at one thread count
