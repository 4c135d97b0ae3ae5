// Global sequence alignment, one anti-diagonal of tiles a launch.
constexpr int TILE = 8;

__device__ __forceinline__ void fill_tile(int* score, const char* first, const char* second,
                                          int pitch, int gap, int tile_row, int tile_column) {
  __shared__ int cell[TILE + 1][TILE + 1];
  __shared__ char across[TILE];
  const int t = threadIdx.x;
  int* corner = score + tile_row * TILE * pitch + tile_column * TILE;
  const char letter = first[tile_row * TILE + t];
  across[t] = second[tile_column * TILE + t];
  cell[0][t + 1] = corner[t + 1];
  cell[t + 1][0] = corner[(t + 1) * pitch];
  if (t == 0) cell[0][0] = corner[0];
  __syncthreads();
  for (int step = 0; step < 2 * TILE - 1; ++step) {
    const int column = step - t;
    if (column >= 0 && column < TILE) {
      const int diagonal = cell[t][column] + (letter == across[column] ? 2 : -1);
      cell[t + 1][column + 1] = max(diagonal, max(cell[t][column + 1], cell[t + 1][column]) - gap);
    }
    __syncthreads();
  }
  for (int row = 1; row <= TILE; ++row) corner[row * pitch + t + 1] = cell[row][t + 1];
}

__global__ void align_upper(int* score, const char* first, const char* second, int pitch, int gap,
                            int diagonal) {
  fill_tile(score, first, second, pitch, gap, diagonal - blockIdx.x, blockIdx.x);
}

__global__ void align_lower(int* score, const char* first, const char* second, int pitch, int gap,
                            int diagonal, int tiles) {
  const int column = diagonal - (tiles - 1) + blockIdx.x;
  fill_tile(score, first, second, pitch, gap, diagonal - column, column);
}
