// A pointer for each input and output, then the node's `args`.
extern "C" __global__ void saxpy(const float* x, const float* y, float* out, float a, long long n) {
    long long index = blockIdx.x * (long long)blockDim.x + threadIdx.x;
    if (index < n) out[index] = a * x[index] + y[index];
}
