// Writes a run of pixels in the output's type and layout. See cpu/store.rs.
#pragma once

#include "recipe.cuh"

// Pixels side by side that a thread finishes.
constexpr int RUN = 4;

struct Format {
    u32 dtype;
    // 0 for interleaved channels.
    u32 planes;
    f32 scale[4], bias[4];
};

// A byte as a float, without the slow conversion unit.
DEVICE f32 widen(u32 byte) { return __uint_as_float(0x4b000000u | byte) - 8388608.0f; }

DEVICE void convert(f32 value, u8& to) { to = u8(value); }
DEVICE void convert(f32 value, f16& to) { to = to_f16(value); }
DEVICE void convert(f32 value, bf16& to) { to = to_bf16(value); }
DEVICE void convert(f32 value, f32& to) { to = value; }

// Writes the first `count` of four values, in one store if it can, or if IS_WHOLE says so.
template <bool IS_WHOLE, typename T>
DEVICE void store_four(T* to, const f32 (&values)[RUN], int count) {
    Pack<T, RUN> pack;
#pragma unroll
    for (int lane = 0; lane < RUN; lane++) convert(values[lane], pack.at[lane]);
    if (IS_WHOLE || (count >= RUN && u64(to) % sizeof(pack) == 0)) {
        *reinterpret_cast<Pack<T, RUN>*>(to) = pack;
    } else {
#pragma unroll
        for (int lane = 0; lane < RUN; lane++) {
            if (lane < count) to[lane] = pack.at[lane];
        }
    }
}

template <bool IS_WHOLE, typename T, int C>
DEVICE void store_run(u32 planes, u8* picture, i64 area, i64 place, int count, const f32 (&run)[RUN][C]) {
    T* to = reinterpret_cast<T*>(picture);
#pragma unroll
    for (int part = 0; part < C; part++) {
        f32 values[RUN];
        if (planes == 0) {
#pragma unroll
            for (int lane = 0; lane < RUN; lane++) {
                values[lane] = run[(part * RUN + lane) / C][(part * RUN + lane) % C];
            }
            store_four<IS_WHOLE>(to + place * C + part * RUN, values, count * C - part * RUN);
        } else if (part < int(planes)) {
#pragma unroll
            for (int lane = 0; lane < RUN; lane++) values[lane] = run[lane][part];
            store_four<IS_WHOLE>(to + part * area + place, values, count);
        }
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
