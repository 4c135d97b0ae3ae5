start_from: null  # or `released`, a URI such as models:/gcl-encoder@champion, or a file
seed: 0
epochs: 8
truth_epochs: 2  # the last of the epochs, in which measured cycles have the second of `measured_share`
steps_per_epoch: 200
patience: null  # or the epochs without a lower validation loss after which training stops at its best
programs_per_batch: 12
launches_per_program: 4
designs_per_launch: 3
view_nodes: 96
measured_share: [0.15, 0.3]
learning_rate: 0.004
weight_decay: 0.05
within_weight: 2.0
response_weight: 1.0
hide_tokens: 0.02
hide_embeddings: 0.03
contrastive:
  weight: 0.01
  temperature: 0.1
  views: 3
  alike_percent: 3.0
  node_drop: 0.15
  edge_drop: 0.15
  feature_noise: 0.01
accelerator: auto
threads: 1  # the weights repeat bit for bit only at one thread count
