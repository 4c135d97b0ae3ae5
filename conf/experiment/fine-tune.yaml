# @package _global_
# Go on from the champion, gently. The generated kernels stay in the batches, so that it forgets little.
train:
  start_from: models:/gcl-encoder@champion
  epochs: 6
  truth_epochs: 6
  steps_per_epoch: 100
  patience: 2
  measured_share: [0.5, 0.5]
  learning_rate: 0.001
