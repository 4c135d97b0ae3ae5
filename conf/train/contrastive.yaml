start_from: null  # or `released`, a URI such as models:/gcl-encoder@champion, or a file
seed: 0
epochs: 5
truth_epochs: 2  # the last of the epochs, in which measured cycles have the second `measured_share`
steps_per_epoch: 200
patience: null  # or the epochs without a lower validation error after which training stops at its best
programs_per_batch: 12
launches_per_program: 4
designs_per_launch: 3
view_nodes: 96  # a step sees a sample of a larger folded graph
measured_share: [0.15, 0.3]  # of a batch's programs, for those that have a truth or a profile
learning_rate: 0.004
weight_decay: 0.2
within_weight: 2.0  # of errors within a program, beside 1 for plain errors
response_weight: 1.0  # of errors between designs
hide_tokens: 0.02  # chance that a step treats an opcode as one never seen
programs_without_graphs: 12  # further ones in each batch, which are predicted without their embeddings
input_noise: 0.25  # on the head's standardised inputs, alike within a program
contrastive:
  weight: 0.01
  temperature: 0.1
  views: 3  # how many of a batch's graphs get a second, augmented view
  alike_percent: 3.0  # launches whose response to designs differs by less are positives
  node_drop: 0.15
  edge_drop: 0.15
  feature_noise: 0.01
accelerator: auto
threads: 1  # the weights repeat bit for bit only at one thread count
