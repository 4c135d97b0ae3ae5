# @package _global_
# The encoder as published, for `--method gcl-paper`: InfoNCE on two augmented views, and no prediction.
label:
  generated_kernels: 0
model:
  widths: [64, 128, 128, 256]
  bases: 2
  dropout: 0.1
  projection_widths: [128, 64]
  head: null
train:
  steps_per_epoch: 40
  programs_per_batch: 8
  learning_rate: 0.002
  weight_decay: 0.05
  hide_tokens: 0.0
  programs_without_graphs: 0
  contrastive:
    weight: 1.0
    temperature: 0.05
    views: 32
    alike_percent: 0.0
