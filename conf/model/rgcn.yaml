widths: [64, 128, 128]  # each layer's input; the last layer gives the 256 numbers of an embedding
bases: 2
dropout: 0.1
head_widths: null  # no projection head: the loss shapes the distances that the sampler uses
