# @package _global_
train:
  epochs: 0
