// The kernels of main.rs. After a change, run .ci/kernels.py.

extern "C" __global__ void widen_bytes(const unsigned char* bytes, float* values, unsigned count) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) values[index] = bytes[index];
}

extern "C" __global__ void add_up(const float* values, float* total, unsigned count) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) atomicAdd(total, values[index]);
}

extern "C" __global__ void divide(const float* values, const float* total, float* shares, unsigned count) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) shares[index] = values[index] / *total;
}
