static __device__ int own = 2;
static __global__ void store(int* result) { *result = own * 100; }

void run_second(int* result) { store<<<1, 1>>>(result); }

__device__ int step = 10;
__device__ int add_step(int value) { return value + step; }
__device__ int triple(int value) { return value * 3; }
__device__ int (*operations[2])(int) = {add_step, triple};

// Every lane takes its own way, through a pointer and by recursion.
__device__ int next(int value, int depth) { return depth ? operations[depth % 2](next(value, depth - 1)) : value; }
