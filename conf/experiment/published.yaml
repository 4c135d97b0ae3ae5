# @package _global_
# The published objective: two augmented views of one window, and no other negatives than the batch.
train:
  other_window: 0.0
  altered: 0.0
  augmentation:
    hide_tokens: 0.0
