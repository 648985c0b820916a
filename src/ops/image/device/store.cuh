// Writes a run of pixels in the output's type and layout. See cpu/store.rs.
#pragma once

#include "recipe.cuh"

// Pixels side by side that a thread finishes.
constexpr int RUN = 4;

struct Format {
    u32 dtype;
    // 0 for interleaved channels. A picture that is made grey has fewer planes than channels.
    u32 planes;
    f32 scale[4], bias[4];
};

// A byte as a float, without the slow conversion unit.
DEVICE f32 widen(u32 byte) { return __uint_as_float(0x4b000000u | byte) - 8388608.0f; }

// Gives `level(value)`.
DEVICE void convert(f32 value, u8& to) {
    u16 byte;
    asm("cvt.rni.sat.u8.f32 %0, %1;" : "=h"(byte) : "f"(value));
    to = u8(byte);
}

DEVICE void convert(f32 value, f16& to) { to = to_f16(value); }
DEVICE void convert(f32 value, bf16& to) { to = to_bf16(value); }
DEVICE void convert(f32 value, f32& to) { to = value; }

// Writes up to C groups of four values, `gap` apart. Unless `is_whole`, each value `exists` or not.
template <int C, typename T, typename Value, typename Exists>
DEVICE void store_groups(T* to, u32 count, i64 gap, bool is_whole, Value value, Exists exists) {
    Pack<T, RUN> groups[C];
#pragma unroll
    for (int n = 0; n < C * RUN; n++) convert(value(n / RUN, n % RUN), groups[n / RUN].at[n % RUN]);
    if (is_whole) {
#pragma unroll
        for (int group = 0; group < C; group++) {
            if (group < count) *reinterpret_cast<Pack<T, RUN>*>(to + group * gap) = groups[group];
        }
        return;
    }
#pragma unroll
    for (int n = 0; n < C * RUN; n++) {
        if (exists(n / RUN, n % RUN)) to[n / RUN * gap + n % RUN] = groups[n / RUN].at[n % RUN];
    }
}

// IS_WHOLE promises that `count` is RUN, and that every group is aligned.
template <bool IS_WHOLE, typename T, int C>
DEVICE void store_run(u32 planes, u8* picture, i64 area, i64 place, int count,
                      const f32 (&run)[RUN][C]) {
    auto is_whole = [&](T* to) { return count >= RUN && u64(to) % sizeof(Pack<T, RUN>) == 0; };
    if (planes) {
        T* to = reinterpret_cast<T*>(picture) + place;
        store_groups<C>(
            to, planes, area, IS_WHOLE || (is_whole(to) && area % RUN == 0),
            [&](int channel, int lane) { return run[lane][channel]; },
            [&](u32 channel, int lane) { return channel < planes && lane < count; });
    } else {
        T* to = reinterpret_cast<T*>(picture) + place * C;
        store_groups<C>(
            to, C, RUN, IS_WHOLE || is_whole(to),
            [&](int group, int lane) { return run[(group * RUN + lane) / C][(group * RUN + lane) % C]; },
            [&](int group, int lane) { return (group * RUN + lane) / C < count; });
    }
}

// Writes `count` pixels at `place` in a picture of `area` pixels. All but bytes are normalized.
template <bool IS_WHOLE, int C>
DEVICE void store(const Format& format, u8* picture, i64 area, i64 place, int count,
                  f32 (&run)[RUN][C]) {
    if (format.dtype == U8) return store_run<IS_WHOLE, u8>(format.planes, picture, area, place, count, run);
#pragma unroll
    for (int index = 0; index < RUN * C; index++) {
        f32& value = run[index / C][index % C];
        value = __fadd_rn(__fmul_rn(value, format.scale[index % C]), format.bias[index % C]);
    }
    switch (format.dtype) {
        case F16: return store_run<IS_WHOLE, f16>(format.planes, picture, area, place, count, run);
        case BF16: return store_run<IS_WHOLE, bf16>(format.planes, picture, area, place, count, run);
        default: return store_run<IS_WHOLE, f32>(format.planes, picture, area, place, count, run);
    }
}
