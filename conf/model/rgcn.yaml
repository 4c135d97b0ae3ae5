widths: [32, 32, 32, 48]  # the nodes' inputs, then each layer's output; the last is the embedding's size
bases: 3
dropout: 0.0
projection_widths: [48, 32]  # the contrastive loss acts on this projection of the embedding
head:  # predicts cycles; with null, the released encoder predicts them instead
  width: 64
  layers: 3
  members: 3  # heads that learn apart and predict together
