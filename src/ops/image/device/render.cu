// Follows the recipes that prepare.cu wrote. A block makes a tile of 32 by 32 pixels, and each of
// its threads a run of four. All stages are done before a value is written, once.

#include "../../../generated/image_stages.cuh"
#include "blur.cuh"

struct RenderArgs {
    const Recipe* recipes;
    u32 samples, filter, radius, padding;
    Format format;
};

// Shared memory starts with the lines of a window. A blur's tile leaves less room for them.
constexpr u32 SHARP_LINE_BYTES = 24576, BLUR_LINE_BYTES = 16384;

template <int C>
DEVICE void round_to_levels(f32 (&run)[RUN][C]) {
#pragma unroll
    for (int n = 0; n < RUN * C; n++) run[n / C][n % C] = level(run[n / C][n % C]);
}

// The first of these is chosen for an operator that has `apply`.
template <typename S, int C, typename = decltype(&S::template apply<1>)>
DEVICE void apply_tone(S*, const Tone& tone, f32 (&run)[RUN][C]) {
#pragma unroll
    for (auto& pixel : run) S::template apply<C == 1 ? 1 : 3>(tone, pixel);
}

template <int C>
DEVICE void apply_tone(void*, const Tone&, f32 (&)[RUN][C]) {}

template <int C>
DEVICE void apply_tones(const Recipe& recipe, int first, int end, f32 (&run)[RUN][C]) {
#define CASE(NUMBER, STAGE) \
    case NUMBER: apply_tone(static_cast<STAGE*>(nullptr), recipe.tones[index], run); break;
#pragma unroll 1
    for (int index = first; index < end; index++) {
        switch (recipe.tones[index].kernel) { IMAGE_STAGES(CASE) }
    }
}

// Puts into `taps` those of the output's rows from `top` on, and after them those of its columns.
DEVICE void list_taps(const Recipe& recipe, u32 filter, i32 top, u32 rows, i32 left, u32 columns,
                      Taps* taps) {
    if (threadIdx.x < rows + columns) {
        bool is_column = threadIdx.x >= rows;
        i32 position = is_column ? left + threadIdx.x - rows : top + threadIdx.x;
        taps[threadIdx.x] = find_taps(recipe.axes[is_column], filter, position);
    }
    __syncthreads();
}

DEVICE u32 row_in_tile() { return threadIdx.x / (TILE / RUN); }
DEVICE u32 column_in_tile() { return threadIdx.x % (TILE / RUN) * RUN; }

template <int C>
DEVICE void make_sharp_run(const RenderArgs& args, const Recipe& recipe, i32 top, i32 left,
                           f32 (&run)[RUN][C]) {
    Taps* taps = reinterpret_cast<Taps*>(dynamic_shared<u8>() + SHARP_LINE_BYTES);
    list_taps(recipe, args.filter, top, TILE, left, TILE, taps);
    Window window = {taps, taps + TILE, TILE, TILE, dynamic_shared<f32>(), SHARP_LINE_BYTES};
    resample(recipe, args.filter, window, row_in_tile(), column_in_tile(), run);
    // Storing bytes rounds them.
    if (recipe.tone_count == 0 && args.format.dtype == U8) return;
    round_to_levels(run);
    apply_tones(recipe, 0, recipe.tone_count, run);
}

// Resamples the tile, as many rows at a time as there are threads for, and applies the tones
// that come before the blur.
template <int C>
DEVICE void fill_tile(const RenderArgs& args, const Recipe& recipe, Tile tile, Taps* taps) {
    u32 runs_a_row = (tile.columns + RUN - 1) / RUN, columns = runs_a_row * RUN;
    u32 row = threadIdx.x / runs_a_row, column = threadIdx.x % runs_a_row * RUN;
    list_taps(recipe, args.filter, tile.top + tile.first_row, tile.rows,
              tile.left + tile.first_column, columns, taps);
#pragma unroll 1
    for (u32 first = 0; first < tile.rows; first += THREADS / runs_a_row) {
        u32 rows = min(tile.rows - first, THREADS / runs_a_row);
        Window window = {taps + first, taps + tile.rows, rows, columns, dynamic_shared<f32>(), BLUR_LINE_BYTES};
        f32 run[RUN][C];
        resample(recipe, args.filter, window, min(row, rows - 1), column, run);
        if (row >= rows) continue;
        round_to_levels(run);
        apply_tones(recipe, 0, recipe.sharp_tones, run);
        u32* to = tile.pixels + (tile.first_row + first + row) * tile.side + tile.first_column + column;
#pragma unroll
        for (int lane = 0; lane < RUN; lane++) {
            u32 word = 0;
#pragma unroll
            for (int channel = 0; channel < C; channel++) word |= u32(run[lane][channel]) << 8 * channel;
            if (column + lane < tile.columns) to[lane] = word;
        }
    }
    __syncthreads();
}

// A sample's own radius may be 0.
template <int C>
DEVICE void make_blurred_run(const RenderArgs& args, const Recipe& recipe, i32 top, i32 left,
                             f32 (&run)[RUN][C]) {
    Taps* taps = reinterpret_cast<Taps*>(dynamic_shared<u8>() + BLUR_LINE_BYTES);
    i32 height = i32(recipe.axes[0].size), width = i32(recipe.axes[1].size), radius = recipe.radius;
    Tile tile;
    tile.side = TILE + 2 * args.radius;
    tile.pixels = reinterpret_cast<u32*>(taps + 2 * tile.side + RUN);
    tile.top = top - radius;
    tile.left = left - radius;
    tile.first_row = max(-tile.top, 0);
    tile.first_column = max(-tile.left, 0);
    tile.rows = min(TILE + 2 * radius, height - tile.top) - tile.first_row;
    tile.columns = min(TILE + 2 * radius, width - tile.left) - tile.first_column;
    fill_tile<C>(args, recipe, tile, taps);

    if (radius) mirror_margin(tile, radius, height, width);
    const u32* sharp = tile.pixels + row_in_tile() * tile.side + column_in_tile();
#pragma unroll
    for (int channel = 0; channel < C; channel++) {
        Pack<f32, RUN> blurred = {};
        if (radius) blurred = blur(recipe, tile, channel, dynamic_shared<f32>());
#pragma unroll
        for (int lane = 0; lane < RUN; lane++) {
            run[lane][channel] = radius ? level(blurred.at[lane]) : widen(sharp[lane] >> 8 * channel & 0xff);
        }
    }
    apply_tones(recipe, recipe.sharp_tones, recipe.tone_count, run);
    __syncthreads();
}

// The grid's axes are tiles across, tiles down and samples. A block goes on to those beyond it.
template <int C, bool BLURS>
DEVICE void render(const RenderArgs& args) {
    for (u64 sample = blockIdx.z; sample < args.samples; sample += gridDim.z) {
        const Recipe& recipe = args.recipes[sample];
        u32 height = u32(recipe.axes[0].size), width = u32(recipe.axes[1].size);
        for (u32 top = blockIdx.y * TILE; top < height; top += gridDim.y * TILE) {
            for (u32 left = blockIdx.x * TILE; left < width; left += gridDim.x * TILE) {
                f32 run[RUN][C];
                if (BLURS) make_blurred_run(args, recipe, top, left, run);
                else make_sharp_run(args, recipe, top, left, run);
                u32 y = top + row_in_tile(), x = left + column_in_tile();
                if (y >= height || x >= width) continue;
                i64 area = u64(height) * width, place = u64(y) * width + x;
                store<false>(args.format, recipe.to, area, place, min(width - x, RUN), run);
            }
        }
    }
}

// Asking for few blocks on a multiprocessor keeps ptxas from spilling to make room for more.
#define RENDER_KERNELS(C)                                                                              \
    KERNEL __launch_bounds__(THREADS, C < 4 ? 3 : 2) image_sharp_##C(RenderArgs args) { render<C, false>(args); } \
    KERNEL __launch_bounds__(THREADS, 2) image_blurred_##C(RenderArgs args) { render<C, true>(args); }

RENDER_KERNELS(1)
RENDER_KERNELS(3)
RENDER_KERNELS(4)
