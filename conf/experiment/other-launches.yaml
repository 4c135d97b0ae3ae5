# @package _global_
# As lane-invariant, with positives from other launches of the kernel. The default also drops the head.
model:
  head_widths: [128, 64]
train:
  temperature: 0.05
