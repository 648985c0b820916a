// Reduces `length` elements to each of `count` outputs.
//
// Where that is a few bytes, a thread makes several outputs by itself. Otherwise a team of threads
// shares each output, and meets in shared memory. There are no atomics, so the result is the same
// in every run.
#include "../block/walk.cuh"

struct ReduceArgs {
    const u8* input;
    void* output;
    u64 count, length, identity;
    // 1 unless this pass finishes a mean.
    f64 divisor;
    u32 to, is_minimum;
    // The bytes that `length` and `reduced` count in: an element, an aligned word, or 16.
    u32 unit;
    // A block is groups of 2^team_bits x `across` threads. Those across have neighbouring outputs.
    u32 team_bits, across, groups;
    // 2^16 over `across`, rounded up.
    u32 across_reciprocal, padding;
    // The offsets of an output's first element, and of each element from there.
    Walk kept, reduced;
};

// Adds up elements of T in A. A few dozen of them at a time are added in PARTIAL.
template <typename T, typename A, typename PARTIAL = A>
struct Sum {
    using Element = T;
    using Total = A;
    using Partial = PARTIAL;
    static constexpr bool IS_SUM = true;

    template <typename Visit>
    static DEVICE void with_function(const ReduceArgs&, Visit visit) {
        visit([](auto a, auto b) { return add(a, b); });
    }

    template <int N, typename From>
    static DEVICE void finish(const ReduceArgs& args, u64 first, u32 valid, Lanes<From, N> totals) {
        auto put = [&](auto values) {
            auto* to = static_cast<decltype(&values.at[0])>(args.output) + first;
            for_each_valid<N>(valid, [&](u32 n) { to[n * THREADS] = values.at[n]; });
        };
        if constexpr (!IS_FLOAT<A>) {
            if (!SAME<T, u8> || args.to == I64) return put(convert_lanes<i64>(totals));
        }
        auto results = convert_lanes<f64>(totals);
        if (args.divisor != 1.0) {
            results = zip(results, repeat<N>(args.divisor), [](f64 a, f64 b) { return a / b; });
        }
        // The second of two passes reads f64, and may have to make any type.
        if constexpr (SAME<T, f64> || SAME<T, f32>) {
            if (args.to == F32) return put(convert_lanes<f32>(results));
        }
        if constexpr (SAME<T, f64> || SAME<T, f16>) {
            if (args.to == F16) return put(convert_lanes<f16>(results));
        }
        if constexpr (SAME<T, f64> || SAME<T, bf16>) {
            if (args.to == BF16) return put(convert_lanes<bf16>(results));
        }
        put(results);
    }
};

template <typename T, typename A = typename LaneOf<T>::type>
struct Extreme {
    using Element = T;
    using Total = A;
    using Partial = A;
    static constexpr bool IS_SUM = false;

    template <typename Visit>
    static DEVICE void with_function(const ReduceArgs& args, Visit visit) {
        if (args.is_minimum) visit([](A a, A b) { return minimum(a, b); });
        else visit([](A a, A b) { return maximum(a, b); });
    }

    template <int N>
    static DEVICE void finish(const ReduceArgs& args, u64 first, u32 valid, Lanes<A, N> totals) {
        T* to = static_cast<T*>(args.output) + first;
        for_each_valid<N>(valid, [&](u32 n) { to[n * THREADS] = convert<T>(totals.at[n]); });
    }
};

template <typename R>
DEVICE void reduce_alone(const ReduceArgs& args) {
    using T = typename R::Element;
    using Partial = typename R::Partial;
    constexpr u32 N = WIDTH<T>;
    Indices outputs = indices_by_block<N>(args.count);
    Lanes<u64, N> firsts = addresses<N>(args.input, args.kept, outputs);
    auto totals = repeat<N>(same_bits<Partial>(args.identity));
#pragma unroll 1
    for (u32 index = 0; index < u32(args.length); index++) {
        u64 bytes = offset(args.reduced, index);
        Lanes<Partial, N> values;
#pragma unroll
        for (u32 n = 0; n < N; n++) {
            values.at[n] = convert<Partial>(at_address<T>(firsts.at[n] + bytes));
        }
        R::with_function(args, [&](auto function) { totals = zip(totals, values, function); });
    }
    R::finish(args, outputs.start + outputs.first, outputs.valid, totals);
}

// Stops NVRTC from widening each term of a sum of bytes, and not just the sum, to 64 bits.
template <typename Partial>
DEVICE Partial kept_narrow(Partial partial) {
    if constexpr (SAME<Partial, u32>) asm("" : "+r"(partial));
    return partial;
}

// One member's total. It loads N units at a time, each of one or more elements. The blocks along y
// take turns, and each makes an output of its own.
template <typename R, typename Unit, int N>
DEVICE typename R::Total total_of_member(const ReduceArgs& args, const u8* first, u32 member) {
    using T = typename R::Element;
    using Partial = typename R::Partial;
    constexpr u32 ELEMENTS = N * sizeof(Unit) / sizeof(T);
    u32 team = 1 << args.team_bits, span = N * team;
    auto total = same_bits<typename R::Total>(args.identity);
#pragma unroll 1
    for (u64 start = u64(blockIdx.y) * span; start < args.length; start += u64(gridDim.y) * span) {
        u32 valid = (remaining(args.length, start, span) + team - 1 - member) >> args.team_bits;
        using Loaded = typename Choose<SAME<Unit, T>, Partial, Unit>::type;
        auto units = gather<N, Unit, Loaded>(first, args.reduced, {start, member, team, span, valid});
        // In place of a unit that does not exist, the first one was read. An extreme may have it.
        if (R::IS_SUM && valid < N) {
#pragma unroll
            for (u32 n = 0; n < N; n++) units.at[n] = n < valid ? units.at[n] : Loaded{};
        }
        Lanes<Partial, ELEMENTS> values;
        if constexpr (SAME<Unit, T>) values = units;
        else values = unpack<T, Partial>(units);
        R::with_function(args, [&](auto function) {
            Partial partial = values.at[0];
#pragma unroll
            for (u32 n = 1; n < ELEMENTS; n++) partial = function(partial, values.at[n]);
            total = function(total, typename R::Total(kept_narrow(partial)));
        });
    }
    return total;
}

template <typename R>
DEVICE void reduce_in_teams(const ReduceArgs& args) {
    using T = typename R::Element;
    using A = typename R::Total;
    u32 team = 1 << args.team_bits, row = threadIdx.x * args.across_reciprocal >> 16;
    u32 member = row & (team - 1), x = threadIdx.x - row * args.across;
    u64 output = (u64(blockIdx.x) * args.groups + (row >> args.team_bits)) * args.across + x;
    A total = {};
    if (output < args.count) {
        const u8* first = args.input + offset(args.kept, output);
        if (args.unit == 16) {
            total = total_of_member<R, uint4, 2>(args, first, member);
        } else if (sizeof(T) >= 4 || args.unit == sizeof(T)) {
            total = total_of_member<R, T, sizeof(T) == 1 ? 16 : 8>(args, first, member);
        } else if constexpr (sizeof(T) < 4) {
            total = total_of_member<R, u32, 8>(args, first, member);
        }
    }

    // The first eight members collect from the others, and then the first one from those.
    __shared__ A shared[THREADS];
#pragma unroll 1
    for (u32 left = team; left > 1;) {
        u32 collectors = left > 8 ? 8 : 1;
        if (member >= collectors && member < left) shared[threadIdx.x] = total;
        __syncthreads();
        if (member < collectors) {
            R::with_function(args, [&](auto function) {
#pragma unroll 1
                for (u32 other = collectors; other < left; other += collectors) {
                    total = function(total, shared[threadIdx.x + other * args.across]);
                }
            });
        }
        left = collectors;
    }
    if (member == 0 && output < args.count) {
        R::finish(args, blockIdx.y * args.count + output, 1, Lanes<A, 1>{total});
    }
}

#define REDUCTION(NAME, ...)                                                       \
    KERNEL __launch_bounds__(THREADS) reduce_alone_##NAME(ReduceArgs args) {       \
        reduce_alone<__VA_ARGS__>(args);                                           \
    }                                                                              \
    KERNEL __launch_bounds__(THREADS) reduce_in_teams_##NAME(ReduceArgs args) {    \
        reduce_in_teams<__VA_ARGS__>(args);                                        \
    }

// Bytes add up exactly, so their sum serves for their mean too.
REDUCTION(sum_u8, Sum<u8, i64, u32>)
REDUCTION(sum_i32, Sum<i32, i64>)
REDUCTION(sum_i64, Sum<i64, i64>)
REDUCTION(mean_i32, Sum<i32, f64>)
REDUCTION(mean_i64, Sum<i64, f64>)
REDUCTION(sum_f16, Sum<f16, f64>)
REDUCTION(sum_bf16, Sum<bf16, f64>)
REDUCTION(sum_f32, Sum<f32, f64>)
REDUCTION(sum_f64, Sum<f64, f64>)
REDUCTION(extreme_u8, Extreme<u8, u32>)
REDUCTION(extreme_i32, Extreme<i32>)
REDUCTION(extreme_i64, Extreme<i64>)
REDUCTION(extreme_f16, Extreme<f16>)
REDUCTION(extreme_bf16, Extreme<bf16>)
REDUCTION(extreme_f32, Extreme<f32>)
REDUCTION(extreme_f64, Extreme<f64>)
