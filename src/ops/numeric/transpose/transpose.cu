// Reorders axes: by tiles in shared memory where two long axes swap, else by gathering.
#include "../block/walk.cuh"

constexpr u32 TILE = 64;

struct GatherArgs {
    const void* input;
    void* output;
    u64 count;
    Walk walk;
};

// Rows and columns are the output's: its columns are contiguous there, its rows in the input.
struct TileArgs {
    const u8* input;
    u8* output;
    u64 rows, columns, input_pitch, output_pitch;
    Divisor tiles_across, tiles_down;
    Walk input_planes, output_planes;
};

// A thread moves 16 bytes, in the widest units that stay together.
template <typename T>
DEVICE void transpose_gather(const GatherArgs& args) {
    constexpr u32 N = WIDTH<T>;
    Indices indices = indices_by_block<N>(args.count);
    Wide<T> units = gather<N, T>(args.input, args.walk, indices);
    T* to = static_cast<T*>(args.output) + indices.start + indices.first;
    for_each_valid<N>(indices.valid, [&](u32 n) { to[n * THREADS] = units.at[n]; });
}

// A warp reads along a row of the input, and then writes along a row of the output.
template <typename T>
DEVICE void transpose_tiles(const TileArgs& args) {
    constexpr u32 DOWN = THREADS / TILE, N = TILE / DOWN;
    // The padding spreads a column over the banks.
    __shared__ T tile[TILE][TILE + (sizeof(T) < 4 ? 4 / sizeof(T) : 1)];
    u64 band = args.tiles_across.quotient(blockIdx.x), plane = args.tiles_down.quotient(band);
    u64 left = (blockIdx.x - band * args.tiles_across.value) * TILE;
    u64 top = (band - plane * args.tiles_down.value) * TILE;
    u32 rows = remaining(args.rows, top, TILE), columns = remaining(args.columns, left, TILE);
    u32 x = threadIdx.x % TILE, y = threadIdx.x / TILE;

    if (x < rows) {
        const T* from = reinterpret_cast<const T*>(args.input + offset(args.input_planes, plane));
        from += (left + y) * args.input_pitch + top + x;
        u32 valid = (columns + DOWN - 1 - y) / DOWN;
        Lanes<T, N> loaded;
        for_each_valid<N>(valid, [&](u32 n) { loaded.at[n] = from[n * DOWN * args.input_pitch]; });
#pragma unroll
        for (u32 n = 0; n < N; n++) tile[x][n * DOWN + y] = loaded.at[n];
    }
    __syncthreads();
    if (x < columns) {
        T* to = reinterpret_cast<T*>(args.output + offset(args.output_planes, plane));
        to += (top + y) * args.output_pitch + left + x;
        u32 valid = (rows + DOWN - 1 - y) / DOWN;
        for_each_valid<N>(valid, [&](u32 n) { to[n * DOWN * args.output_pitch] = tile[n * DOWN + y][x]; });
    }
}

KERNELS_FOR_EACH_UNIT(transpose_gather, GatherArgs)
KERNELS_FOR_EACH_SIZE(transpose_tiles, TileArgs)
