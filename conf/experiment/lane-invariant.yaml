# @package _global_
# As hard-negatives, but other active lanes are an augmentation: a warp issues as fast with few as with all.
model:
  head_widths: [128, 64]
train:
  temperature: 0.05
  other_launch: 0.0
