# @package _global_
# The published objective, with other windows as positives, and other coalescing or lanes as negatives.
model:
  head_widths: [128, 64]
train:
  temperature: 0.05
  other_launch: 0.0
  other_lanes: 0.11
  augmentation:
    change_lanes: 0.0
