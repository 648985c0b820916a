// Finds the elements of a broadcast, transposed or partly reduced tensor, without dividing.
//
// Going from one index to the next moves `step` bytes, and an extra `jump` each time that an axis
// carries into the next. So the offset of index i is
//
//     i * step + the sum over the carries of (i / period) * jump
//
// For a [2, 3] tensor of bytes that is read by columns, `step` is 3, and the one carry has a period
// of 2 and a jump of -5: the offsets are 0, 3, 1, 4, 2, 5. walk.rs works out these numbers.
#pragma once
#include "block.cuh"

// The most indices that one call of `addresses` may span.
constexpr u32 MAX_SPAN = 4096;

// Divides a number below 2^63 with one multiplication.
struct Divisor {
    u64 value, multiplier, shift;

    DEVICE u64 quotient(u64 n) const { return (__umul64hi(n, multiplier) + n) >> u32(shift); }
};

struct Carry {
    Divisor period;
    u64 jump;
    // Within a span, a long period carries once at most, just as one of MAX_SPAN does. This is the
    // lesser of the two, and 2^32 over it, rounded up.
    u32 short_period, reciprocal;
};

struct Walk {
    u64 step, carry_count;
    Carry carries[15];
};

// As one instruction, which NVRTC does not make of 64-bit numbers by itself.
DEVICE u64 multiply_add(u64 a, u64 b, u64 c) {
    asm("mad.lo.u64 %0, %1, %2, %0;" : "+l"(c) : "l"(a), "l"(b));
    return c;
}

DEVICE u64 offset(const Walk& walk, u64 index) {
    u64 bytes = index * walk.step;
#pragma unroll 1
    for (u32 axis = 0; axis < u32(walk.carry_count); axis++) {
        const Carry& carry = walk.carries[axis];
        bytes = multiply_add(carry.period.quotient(index), carry.jump, bytes);
    }
    return bytes;
}

// A thread's indices are `start + first + n * gap`, all below `start + span`. Only the first
// `valid` of them exist.
struct Indices {
    u64 start;
    u32 first, gap, span, valid;
};

// Indices that do not exist get the address `base`.
template <int N>
DEVICE Lanes<u64, N> addresses(const void* base, const Walk& walk, Indices indices) {
    auto [start, first, gap, span, valid] = indices;
    Lanes<u64, N> found;
    u64 address = u64(base) + offset(walk, start) + first * walk.step;
#pragma unroll
    for (int n = 0; n < N; n++, address += gap * walk.step) found.at[n] = address;
#pragma unroll 1
    for (u32 axis = 0; axis < u32(walk.carry_count); axis++) {
        const Carry& carry = walk.carries[axis];
        u64 left = (carry.period.quotient(start) + 1) * carry.period.value - start;
        // Each period is a multiple of the one before, so no later axis carries either.
        if (left >= span) break;
        // The number of carries since `start`, with 32 bits after the point.
        u64 count = u64(carry.short_period - u32(left) + first) * carry.reciprocal;
#pragma unroll
        for (int n = 0; n < N; n++, count += u64(gap) * carry.reciprocal) {
            found.at[n] = multiply_add(count >> 32, carry.jump, found.at[n]);
        }
    }
    if (valid < N) {
#pragma unroll
        for (int n = 0; n < N; n++) found.at[n] = n < valid ? found.at[n] : u64(base);
    }
    return found;
}

// These accesses are generic: given `__cvta_global_to_generic` here, NVRTC 12.0 never finishes.
template <typename T>
DEVICE T& at_address(u64 address) {
    return *reinterpret_cast<T*>(address);
}

// Reads elements of T, as A.
template <int N, typename T, typename A = T>
DEVICE Lanes<A, N> gather(const void* base, const Walk& walk, Indices indices) {
    Lanes<u64, N> from = addresses<N>(base, walk, indices);
    Lanes<A, N> lanes;
#pragma unroll
    for (int n = 0; n < N; n++) {
        if constexpr (SAME<T, A>) lanes.at[n] = at_address<T>(from.at[n]);
        else lanes.at[n] = convert<A>(at_address<T>(from.at[n]));
    }
    return lanes;
}

// This thread's part of `count` indices, of which each block takes N * THREADS. Neighbouring
// threads get neighbouring indices, so that their accesses are coalesced.
template <int N>
DEVICE Indices indices_by_block(u64 count) {
    u64 start = u64(blockIdx.x) * (N * THREADS);
    u32 valid = remaining_by_block(remaining(count, start, N * THREADS), threadIdx.x);
    return {start, threadIdx.x, THREADS, N * THREADS, valid};
}

// Calls `visit` with each of 0 to `valid`, which is nearly always N.
template <int N, typename Visit>
DEVICE void for_each_valid(u32 valid, Visit visit) {
    if (valid >= N) {
#pragma unroll
        for (u32 n = 0; n < N; n++) visit(n);
        return;
    }
#pragma unroll
    for (u32 n = 0; n + 1 < N; n++) {
        if (n < valid) visit(n);
    }
}
