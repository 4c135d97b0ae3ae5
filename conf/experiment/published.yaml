# @package _global_
# The published objective: two augmented views of one window, a projection head, and the batch as negatives.
model:
  head_widths: [128, 64]
train:
  temperature: 0.05
  other_window: 0.0
  other_launch: 0.0
  other_coalescing: 0.0
  augmentation:
    change_lanes: 0.0
    hide_tokens: 0.0
