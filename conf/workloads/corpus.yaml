# One entry a workload. `split` is train, validation or test; nothing is trained or tuned on test.
# Optional: `truth` (default: NAME.truth.csv beside the traces) and `gpu` (default: the traces' generation).
wavefront: {split: train, traces: data/turing/wavefront.tar.xz}
gaussian: {split: train, traces: data/turing/gaussian.tar.xz}
bfs: {split: train, traces: data/turing/bfs.tar.xz}
multigrid: {split: train, traces: data/turing/multigrid.tar.xz}
matmul: {split: train, traces: data/turing/matmul.tar.xz}
tensor_mlp: {split: train, traces: data/turing/tensor_mlp.tar.xz}
particles: {split: train, traces: data/turing/particles.tar.xz}
sort: {split: train, traces: data/turing/sort.tar.xz}
kmeans: {split: validation, traces: data/turing/kmeans.tar.xz}
fft: {split: validation, traces: data/turing/fft.tar.xz}
lu: {split: validation, traces: data/turing/lu.tar.xz}
cg: {split: validation, traces: data/turing/cg.tar.xz}
transformer: {split: validation, traces: data/turing/transformer.tar.xz}
