// Blurs a tile in shared memory. See cpu/blur.rs.
#pragma once

#include "resample.cuh"

constexpr int TILE = 32;

// A tile and the margin that its blur reads, one word a pixel.
struct Tile {
    u32* pixels;
    i32 side;
    // The output position of pixels[0], which may lie outside the picture.
    i32 top, left;
    // The part that lies inside, from pixels[0].
    i32 first_row, rows, first_column, columns;
};

// Mirrors a position into [0, size), without repeating the edge.
DEVICE i32 reflect(i32 position, i32 size) {
    i32 period = max(2 * size - 2, 1), folded = abs(position) % period;
    return folded < size ? folded : period - folded;
}

// Mirrors the picture into the part of the margin that lies outside it.
DEVICE void mirror_margin(Tile tile, int radius, i32 height, i32 width) {
    int side = TILE + 2 * radius;
    if (tile.rows == side && tile.columns == side) return;
    for (int item = threadIdx.x; item < side * side; item += THREADS) {
        i32 y = tile.top + item / side, x = tile.left + item % side;
        bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
        if (is_inside || y >= height + radius || x >= width + radius) continue;
        int from = (reflect(y, height) - tile.top) * tile.side + reflect(x, width) - tile.left;
        tile.pixels[item / side * tile.side + item % side] = tile.pixels[from];
    }
    __syncthreads();
}

// Blurs one channel, across into `lines` and then down into this thread's run.
DEVICE Pack<f32, RUN> blur(const Recipe& recipe, Tile tile, int channel, f32* lines) {
    int radius = recipe.radius;
    for (int item = threadIdx.x; item < (TILE + 2 * radius) * TILE; item += THREADS) {
        const u32* centre = tile.pixels + item / TILE * tile.side + item % TILE + radius;
        auto at = [&](int step) { return centre[step] >> 8 * channel & 0xff; };
        f32 sum = recipe.taps[1][0] * widen(at(0));
        for (int step = 1; step <= radius; step++) {
            sum += recipe.taps[1][step] * widen(at(-step) + at(step));
        }
        lines[item] = sum;
    }
    __syncthreads();
    const auto* centre = reinterpret_cast<const Pack<f32, RUN>*>(lines + radius * TILE) + threadIdx.x;
    Pack<f32, RUN> sums = {};
    for (int step = -radius; step <= radius; step++) {
        Pack<f32, RUN> values = centre[step * (TILE / RUN)];
        f32 tap = recipe.taps[0][abs(step)];
#pragma unroll
        for (int lane = 0; lane < RUN; lane++) sums.at[lane] += tap * values.at[lane];
    }
    __syncthreads();
    return sums;
}
