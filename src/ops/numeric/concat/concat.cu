// Puts rows of the inputs side by side. A thread moves 16 bytes, in the widest units to which all
// rows are aligned.
#include "../block/walk.cuh"

constexpr u32 MAX_INPUTS = 16;

// Sizes count units.
struct Input {
    const void* address;
    u64 width;
};

struct ColumnsArgs {
    void* output;
    Divisor pitch;
    // A thread's rows lie this far apart.
    u64 rows, row_gap;
    Input inputs[MAX_INPUTS];
};

// All inputs at once, for many rows. A thread keeps to one column of the output, and so looks for
// its input only once. The output is written in order, however narrow the inputs are.
template <typename T>
DEVICE void concat_columns(const ColumnsArgs& args) {
    constexpr u32 N = WIDTH<T>;
    u64 row = args.pitch.quotient(thread_number());
    if (row >= args.row_gap) return;
    u64 column = thread_number() - row * args.pitch.value;
    const Input* input = args.inputs;
#pragma unroll 1
    for (; column >= input->width; input++) column -= input->width;
    u64 from = u64(input->address) + (row * input->width + column) * sizeof(T);
    u64 from_gap = args.row_gap * input->width * sizeof(T);
    T* to = static_cast<T*>(args.output) + thread_number();

    u32 valid = N;
#pragma unroll 1
    while (row + (valid - 1) * args.row_gap >= args.rows) valid--;
    Wide<T> units;
    for_each_valid<N>(valid, [&](u32 n) { units.at[n] = at_address<T>(from + n * from_gap); });
    for_each_valid<N>(valid, [&](u32 n) { to[n * args.row_gap * args.pitch.value] = units.at[n]; });
}

struct ScatterArgs {
    const void* input;
    void* output;
    u64 count;
    Walk walk;
};

// One input, in its own order.
template <typename T>
DEVICE void concat_scatter(const ScatterArgs& args) {
    constexpr u32 N = WIDTH<T>;
    Indices indices = indices_by_block<N>(args.count);
    const T* from = static_cast<const T*>(args.input) + indices.start + indices.first;
    Wide<T> units;
    for_each_valid<N>(indices.valid, [&](u32 n) { units.at[n] = from[n * THREADS]; });
    Lanes<u64, N> to = addresses<N>(args.output, args.walk, indices);
    for_each_valid<N>(indices.valid, [&](u32 n) { at_address<T>(to.at[n]) = units.at[n]; });
}

KERNELS_FOR_EACH_UNIT(concat_columns, ColumnsArgs)
KERNELS_FOR_EACH_UNIT(concat_scatter, ScatterArgs)
