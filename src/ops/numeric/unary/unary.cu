// Functions of one element. A thread makes 16 bytes of the output.
#include "../block/block.cuh"

enum Function { NEG, ABS, RELU, CLAMP, FLOOR, CEIL, ROUND, SQRT, EXP, LOG, TANH, SIGMOID };

struct UnaryArgs {
    const void* input;
    void* output;
    u64 count, function, bounds[2];
};

// The f32 or f64 form of a function of the C library.
#define REAL(NAME, x) (SAME<A, f32> ? A(NAME##f(f32(x))) : A(NAME(f64(x))))

template <typename A>
DEVICE A absolute(A x) {
    if constexpr (IS_FLOAT<A>) return REAL(fabs, x);
    else return x > 0 ? x : negate(x);
}

template <typename A, int N, typename Function>
DEVICE void map(Lanes<A, N>& lanes, Function function) {
#pragma unroll
    for (int i = 0; i < N; i++) lanes.at[i] = function(lanes.at[i]);
}

template <typename T>
DEVICE void unary(const UnaryArgs& args) {
    using A = typename LaneOf<T>::type;
    u64 first = thread_number() * WIDTH<T>;
    if (first >= args.count) return;
    u32 valid = remaining(args.count, first, WIDTH<T>);
    auto lanes = convert_lanes<A>(load<WIDTH<T>>(static_cast<const T*>(args.input) + first, valid));
    A low = same_bits<A>(args.bounds[0]), high = same_bits<A>(args.bounds[1]);
    switch (args.function) {
        case NEG: map(lanes, [](A x) { return negate(x); }); break;
        case ABS: map(lanes, [](A x) { return absolute(x); }); break;
        case RELU:
        case CLAMP: map(lanes, [=](A x) { return minimum(maximum(x, low), high); });
    }
    if constexpr (IS_FLOAT<A>) {
        switch (args.function) {
            case FLOOR: map(lanes, [](A x) { return REAL(floor, x); }); break;
            case CEIL: map(lanes, [](A x) { return REAL(ceil, x); }); break;
            case ROUND: map(lanes, [](A x) { return REAL(rint, x); }); break;
            case SQRT: map(lanes, [](A x) { return REAL(sqrt, x); }); break;
            case EXP: map(lanes, [](A x) { return REAL(exp, x); }); break;
            case LOG: map(lanes, [](A x) { return REAL(log, x); }); break;
            case TANH: map(lanes, [](A x) { return REAL(tanh, x); }); break;
            case SIGMOID: map(lanes, [](A x) { return 1 / (1 + REAL(exp, -x)); });
        }
    }
    store(static_cast<T*>(args.output) + first, valid, convert_lanes<T>(lanes));
}

KERNELS_FOR_EACH_TYPE(unary, UnaryArgs)
