// What built-in kernels need beyond the language. They are compiled by NVRTC, which has no
// headers; docs/testing.md lists what they may use.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;

struct f16 {
    u16 bits;
};

struct bf16 {
    u16 bits;
};

#define KERNEL extern "C" __global__ void
#define DEVICE __device__ __forceinline__

// N elements that move in one load or store. The address must be a multiple of the whole size.
template <typename T, int N>
struct alignas(sizeof(T) * N) Pack {
    T at[N];
};

// The block's dynamic shared memory, aligned to 16 bytes.
template <typename T>
DEVICE T* dynamic_shared() {
    extern __shared__ uint4 dynamic_shared_memory[];
    return reinterpret_cast<T*>(dynamic_shared_memory);
}

DEVICE f32 infinity() { return __uint_as_float(0x7f800000u); }
DEVICE f32 not_a_number() { return __uint_as_float(0x7fc00000u); }

// Narrowing conversions round to nearest, ties to even. A NaN stays one, with any payload.
DEVICE f32 to_f32(bf16 x) { return __uint_as_float(u32(x.bits) << 16); }

DEVICE bf16 to_bf16(f32 x) {
    u32 bits = __float_as_uint(x);
    u32 rounded = bits + 0x7fffu + (bits >> 16 & 1);
    return {u16(x != x ? bits >> 16 | 0x40 : rounded >> 16)};
}

DEVICE f32 to_f32(f16 x) {
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

DEVICE f16 to_f16(f32 x) {
    f16 narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
}

DEVICE u64 global_nanoseconds() {
    u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Keeps the thread busy for at least this long. The timer ticks each microsecond before Hopper.
DEVICE void wait_nanoseconds(u64 nanoseconds) {
    for (u64 start = global_nanoseconds(); global_nanoseconds() - start < nanoseconds;) {
    }
}
