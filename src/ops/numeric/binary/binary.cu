// Arithmetic on two operands that broadcast. A thread makes 16 bytes of the output.
#include "../block/walk.cuh"

enum Function { ADD, SUB, MUL, DIV, MINIMUM, MAXIMUM };

// How an operand lies under a thread's piece of the output, and so what its walk counts.
enum Access : u64 {
    // It is `BinaryArgs::scalar`.
    SCALAR,
    // Each piece is a piece of the operand, or one element repeated. The walk counts pieces.
    WHOLE,
    REPEATED,
    // The walk counts elements.
    SCATTERED,
};

struct Operand {
    const u8* address;
    Access access;
    Walk walk;
};

struct BinaryArgs {
    void* output;
    u64 count, function, scalar;
    Operand operands[2];
};

template <typename T>
DEVICE Wide<T> read(const Operand& operand, u32 valid) {
    constexpr u32 N = WIDTH<T>;
    if (operand.access == SCATTERED) {
        Indices indices = {thread_number() * N, 0, 1, N, valid};
        return gather<N, T>(operand.address, operand.walk, indices);
    }
    auto* first = reinterpret_cast<const T*>(operand.address + offset(operand.walk, thread_number()));
    return operand.access == WHOLE ? load<N>(first, valid) : repeat<N>(*first);
}

template <typename A>
DEVICE A divide(A a, A b) {
    if constexpr (IS_FLOAT<A>) {
        return a / b;
    } else if constexpr (SAME<A, u8>) {
        return b == 0 ? 0 : a / b;
    } else {
        if (b == 0) return 0;
        if (b == -1) return negate(a);
        A quotient = a / b;
        return quotient - (quotient * b != a && (a < 0) != (b < 0));
    }
}

template <typename T>
DEVICE void binary(const BinaryArgs& args) {
    using A = typename LaneOf<T>::type;
    u64 first = thread_number() * WIDTH<T>;
    if (first >= args.count) return;
    u32 valid = remaining(args.count, first, WIDTH<T>);
    // Both loads are issued before either is converted.
    Wide<T> raw[2] = {};
    bool is_tensor[2] = {args.operands[0].access != SCALAR, args.operands[1].access != SCALAR};
    if (is_tensor[0]) raw[0] = read<T>(args.operands[0], valid);
    if (is_tensor[1]) raw[1] = read<T>(args.operands[1], valid);
    auto scalars = repeat<WIDTH<T>>(same_bits<A>(args.scalar));
    auto x = is_tensor[0] ? convert_lanes<A>(raw[0]) : scalars;
    auto y = is_tensor[1] ? convert_lanes<A>(raw[1]) : scalars;
    switch (args.function) {
        case ADD: x = zip(x, y, [](A a, A b) { return add(a, b); }); break;
        case SUB: x = zip(x, y, [](A a, A b) { return A(wrapping(a) - wrapping(b)); }); break;
        case MUL: x = zip(x, y, [](A a, A b) { return A(wrapping(a) * wrapping(b)); }); break;
        case DIV: x = zip(x, y, [](A a, A b) { return divide(a, b); }); break;
        case MINIMUM: x = zip(x, y, [](A a, A b) { return minimum(a, b); }); break;
        default: x = zip(x, y, [](A a, A b) { return maximum(a, b); });
    }
    store(static_cast<T*>(args.output) + first, valid, convert_lanes<T>(x));
}

KERNELS_FOR_EACH_TYPE(binary, BinaryArgs)
