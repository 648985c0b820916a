// The table of a ragged tensor (see tensor/ragged.rs), and what prepare.cu hands to render.cu.
// Pairs are [vertical, horizontal].
#pragma once

#include "../../kernel.cuh"

constexpr int VIEWS = 16;
constexpr int MAX_STAGES = 12;
constexpr int MAX_RADIUS = 25;

enum DType : u32 { U8, I32, I64, F16, BF16, F32, F64 };

struct Header {
    u64 used_bytes;
    u32 samples, channels;
};

struct View {
    u64 offset;
    u32 size[2];
    f64 origin[2], step[2];
};

struct Entry {
    u32 size[2];
    u64 view_count;
    View views[VIEWS];
};

// Output position p lies at start + scale * p in the source; see geometry.rs.
struct Axis {
    i64 size;
    f64 start, scale;
    i64 shown[2];
    f64 clip[2];
};

// How many source pixels the filter's unit covers.
DEVICE f64 spread(const Axis& axis) {
    f64 cap = (axis.clip[1] - axis.clip[0] + 2.0) / f64(axis.shown[1] - axis.shown[0]);
    return fmax(fmin(fabs(axis.scale), cap), 1.0);
}

struct Tone {
    // They mean what the operator's kernel takes them to.
    Pack<f32, 4> numbers[3];
    u32 kernel;
};

// The nearest of 0 to 255, and 0 for a NaN.
DEVICE f32 level(f32 value) { return rintf(fminf(fmaxf(value, 0.0f), 255.0f)); }

struct Recipe {
    const u8* from;
    u8* to;
    u32 from_width, fill;
    Axis axes[2];
    // One over each axis's spread.
    f32 narrowing[2];
    // The first `sharp_tones` come before the blur.
    i32 tone_count, sharp_tones;
    Tone tones[MAX_STAGES];
    // 0 without a blur. Its taps are listed from the centre out.
    i32 radius;
    f32 taps[2][MAX_RADIUS + 1];
};

static_assert(sizeof(Recipe) <= 2048, "RECIPE_BYTES in chain.rs is part of the plan format");
