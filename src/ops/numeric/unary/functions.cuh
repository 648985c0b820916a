// What the expressions in functions.rs may call, besides block.cuh.
#pragma once
#include "sine.cuh"

// The f32 or f64 form of a function of the C library.
#define REAL(NAME, x) (SAME<A, f32> ? A(NAME##f(f32(x))) : A(NAME(f64(x))))

template <typename A>
DEVICE A absolute(A x) {
    if constexpr (IS_FLOAT<A>) return REAL(fabs, x);
    else return x > 0 ? x : negate(x);
}

template <typename A>
DEVICE A gelu(A x) {
    A share = A(0.5) + A(0.5) * REAL(erf, x * A(0.70710678118654752));
    return share == 0 ? A(0) : x * share;
}
