// Resamples a window of the output: across, from the source into lines in shared memory, and then
// down, from those into each thread's run. See cpu/resample.rs.
#pragma once

#include "store.cuh"

constexpr int THREADS = 256;
// Source rows that a thread resamples together, with each weight that it computes.
constexpr int ROWS = 4;
// Bytes are multiplied by whole numbers, since converting each to a float is slow. This stands for
// a weight of 1, and so many of the products fit in an i32.
constexpr f32 WHOLE_WEIGHT = 1 << 18;
constexpr int TAPS_A_SUM = 32;

enum Filter : u32 { NEAREST, BILINEAR, CUBIC };

// The source pixels of one output row or column. Weights are cheaper to compute than to load.
struct alignas(16) Taps {
    i32 first, count;
    // From the centre to the first pixel, in source pixels.
    f32 offset;
    // One over the sum of the weights; 0 where the output is filled.
    f32 share;
};

template <bool IS_CUBIC>
DEVICE f32 weight(f32 distance) {
    f32 x = fabsf(distance);
    if (!IS_CUBIC) return 1.0f - x;
    return x < 1.0f ? (1.5f * x - 2.5f) * x * x + 1.0f : ((2.5f - 0.5f * x) * x - 4.0f) * x + 2.0f;
}

// A filled position gets the pixels of the nearest shown one, so taps always move one way.
DEVICE Taps find_taps(const Axis& axis, u32 filter, i64 index) {
    if (axis.shown[0] >= axis.shown[1]) return {0, 0, 0.0f, 0.0f};
    i64 nearest = min(max(index, axis.shown[0]), axis.shown[1] - 1);
    f64 low = axis.clip[0], high = axis.clip[1];
    f64 centre = fmin(fmax(axis.start + axis.scale * (f64(nearest) + 0.5), low), high);
    Taps taps = {i32(fmin(centre, high - 1.0)), 1, 0.0f, 1.0f};
    if (filter != NEAREST) {
        f64 unit = spread(axis), reach = filter == CUBIC ? 2.0 * unit : unit;
        taps.first = i32(fmax(centre - reach + 0.5, low));
        taps.count = i32(ceil(fmin(centre + reach - 0.5, high))) - taps.first;
        taps.offset = f32(taps.first + 0.5 - centre);
        f32 sum = 0.0f, narrowing = 1.0f / f32(unit);
#pragma unroll 1
        for (int tap = 0; tap < taps.count; tap++) {
            f32 distance = (f32(tap) + taps.offset) * narrowing;
            sum += filter == CUBIC ? weight<true>(distance) : weight<false>(distance);
        }
        taps.share = 1.0f / sum;
    }
    if (nearest != index) taps.share = 0.0f;
    return taps;
}

// The source pixels that a run of taps reads.
struct Reach {
    i32 first, count;

    DEVICE Reach(Taps one_end, Taps other_end) {
        first = min(one_end.first, other_end.first);
        count = max(one_end.first + one_end.count, other_end.first + other_end.count) - first;
    }
};

// Output rows and columns, and the shared memory in which they are resampled.
struct Window {
    const Taps* down;
    const Taps* across;
    // `columns` is a multiple of RUN.
    u32 rows, columns;
    // By source row, channel and column.
    f32* lines;
    u32 line_bytes;
};

// The source rows that are in a window's lines.
struct Band {
    i32 first, count;
};

// Goes along ROWS source rows together.
template <int C, bool IS_CUBIC>
struct RowCursor {
    const u8* from[ROWS];
    // From the output's centre, in source pixels.
    f32 position, narrowing;

    // Adds the next pixel of each row, weighted, to `sums`.
    DEVICE void add_tap(i32 (&sums)[ROWS * C]) {
        i32 part = __float2int_rn(weight<IS_CUBIC>(position * narrowing) * WHOLE_WEIGHT);
#pragma unroll
        for (int n = 0; n < ROWS * C; n++) sums[n] += part * from[n / C][n % C];
#pragma unroll
        for (int row = 0; row < ROWS; row++) from[row] += C;
        position += 1.0f;
    }

    // Adds `count` taps, from 1 to TAPS_A_SUM, each times `share`.
    DEVICE void add_taps(i32 count, f32 share, f32 (&totals)[ROWS * C]) {
        i32 sums[ROWS * C] = {};
        add_tap(sums);
#pragma unroll 1
        while (--count > 0) add_tap(sums);
#pragma unroll
        for (int n = 0; n < ROWS * C; n++) totals[n] += f32(sums[n]) * share;
    }
};

template <int C, bool IS_CUBIC>
DEVICE void resample_across(const Recipe& recipe, Window window, Band band) {
    u32 items = (band.count + ROWS - 1) / u32(ROWS) * window.columns;
    u64 row_bytes = u64(recipe.from_width) * C;
#pragma unroll 1
    for (u32 item = threadIdx.x; item < items; item += THREADS) {
        u32 top = item / window.columns * ROWS, column = item % window.columns;
        Taps taps = window.across[column];
        f32* to = window.lines + top * C * window.columns + column;
        if (taps.share == 0.0f) {
#pragma unroll
            for (u32 n = 0; n < ROWS * C; n++) to[n * window.columns] = f32(recipe.fill);
            continue;
        }
        RowCursor<C, IS_CUBIC> cursor = {{}, taps.offset, recipe.narrowing[1]};
        cursor.from[0] = recipe.from + (band.first + top) * row_bytes + u64(u32(taps.first)) * C;
        // Past the band's end, its last row is read again.
#pragma unroll
        for (u32 row = 1; row < ROWS; row++) {
            cursor.from[row] = cursor.from[row - 1] + (top + row < band.count ? row_bytes : 0);
        }
        f32 totals[ROWS * C] = {}, share = taps.share * (1.0f / WHOLE_WEIGHT);
        cursor.add_taps(min(taps.count, TAPS_A_SUM), share, totals);
#pragma unroll 1
        for (i32 left = taps.count - TAPS_A_SUM; left > 0; left -= TAPS_A_SUM) {
            cursor.add_taps(min(left, TAPS_A_SUM), share, totals);
        }
#pragma unroll
        for (u32 n = 0; n < ROWS * C; n++) to[n * window.columns] = totals[n];
    }
}

// Adds to a run what the band's rows give it.
template <int C, bool IS_CUBIC>
DEVICE void resample_down(f32 narrowing, Window window, Band band, Taps taps, u32 column,
                          f32 (&run)[RUN][C]) {
    i32 first = max(taps.first, band.first);
    i32 count = min(taps.first + taps.count, band.first + band.count) - first;
    const f32* line = window.lines + (first - band.first) * C * window.columns + column;
    f32 position = taps.offset + f32(first - taps.first);
#pragma unroll 1
    for (; count > 0; count--, line += C * window.columns, position += 1.0f) {
        f32 part = weight<IS_CUBIC>(position * narrowing) * taps.share;
#pragma unroll
        for (u32 channel = 0; channel < C; channel++) {
            auto values = *reinterpret_cast<const Pack<f32, RUN>*>(line + channel * window.columns);
#pragma unroll
            for (int lane = 0; lane < RUN; lane++) run[lane][channel] += part * values.at[lane];
        }
    }
}

template <int C>
DEVICE void pick_nearest(const Recipe& recipe, Taps down, const Taps* across, f32 (&run)[RUN][C]) {
    const u8* row = recipe.from + u64(down.first) * recipe.from_width * C;
#pragma unroll
    for (int lane = 0; lane < RUN; lane++) {
        Taps taps = across[lane];
        bool is_shown = down.share != 0.0f && taps.share != 0.0f;
#pragma unroll
        for (int channel = 0; channel < C; channel++) {
            run[lane][channel] = widen(is_shown ? row[u64(taps.first) * C + channel] : recipe.fill);
        }
    }
}

// Makes the run at `row` and `column` of the window, not yet rounded. The whole block calls it, and
// has finished with the window's taps and lines when it returns.
template <int C>
DEVICE void resample(const Recipe& recipe, u32 filter, Window window, u32 row, u32 column,
                     f32 (&run)[RUN][C]) {
    Taps down = window.down[row];
    if (filter == NEAREST) {
        pick_nearest(recipe, down, window.across + column, run);
        __syncthreads();
        return;
    }
    f32 fill = down.share == 0.0f ? f32(recipe.fill) : 0.0f;
#pragma unroll
    for (int n = 0; n < RUN * C; n++) run[n / C][n % C] = fill;

    Reach reach(window.down[0], window.down[window.rows - 1]);
    i32 capacity = window.line_bytes / (ROWS * C * window.columns * sizeof(f32)) * ROWS;
    i32 first = reach.first, end = reach.first + reach.count;
#pragma unroll 1
    do {
        Band band = {first, min(end - first, capacity)};
        if (filter == CUBIC) resample_across<C, true>(recipe, window, band);
        else resample_across<C, false>(recipe, window, band);
        __syncthreads();
        if (filter == CUBIC) resample_down<C, true>(recipe.narrowing[0], window, band, down, column, run);
        else resample_down<C, false>(recipe.narrowing[0], window, band, down, column, run);
        __syncthreads();
        first += capacity;
    } while (first < end);
}
