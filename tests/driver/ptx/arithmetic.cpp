// Instructions that compute on integers, floats and predicates. Approximate ones are exact here.

#include <limits>

#include "opcode.h"

namespace ptx {

template <typename T>
constexpr u32 bit_count = 8 * sizeof(T);

// Twice as wide, with the same sign.
template <typename T>
using Doubled = std::conditional_t<
    sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>,
    std::conditional_t<std::is_signed_v<T>, int64_t, u64>>;

template <typename T>
static T high_half(T a, T b) {
    return T(Doubled<T>(a) * b >> bit_count<T>);
}

// A GPU gives some value for a zero divisor, and no kernel should rely on which.
template <typename T>
static T quotient(T a, T b) {
    if (b == 0) throw Fault{Fault::trap, "divided an integer by zero"};
    return std::is_signed_v<T> && b == T(-1) ? T(-u64(a)) : T(a / b);
}

static u64 low_bits(u32 count) { return count >= 64 ? ~u64(0) : (u64(1) << count) - 1; }

template <typename T>
static T extract_field(T value, u8 start, u8 length) {
    if (length == 0) return 0;
    u32 top = bit_count<T> - 1, kept = start > top ? 0 : std::min<u32>(length, top + 1 - start);
    u64 field = kept ? u64(value) >> start & low_bits(kept) : 0;
    bool is_negative = std::is_signed_v<T> && u64(value) >> std::min(start + length - 1u, top) & 1;
    return T(is_negative ? field | ~low_bits(kept) : field);
}

template <typename T>
static T insert_field(T field, T into, u8 start, u8 length) {
    if (start >= bit_count<T>) return into;
    u64 place = low_bits(length) << start;
    return T((into & ~place) | (u64(field) << start & place));
}

static u32 permute_bytes(u32 low, u32 high, u32 selectors) {
    u32 result = 0;
    for (u32 place = 0; place < 4; ++place) {
        u32 selector = selectors >> 4 * place;
        u8 byte = (u64(high) << 32 | low) >> 8 * (selector & 7);
        result |= u32(selector & 8 ? u8(int8_t(byte) >> 7) : byte) << 8 * place;
    }
    return result;
}

template <typename T>
static Handler product(Opcode& op) {
    using Wide = std::conditional_t<sizeof(T) == 8, T, Doubled<T>>;
    std::string_view part = op.take_any({"lo", "hi", "wide"});
    if (op.name == "mul") {
        if (part == "lo") return lanewise(op, [](T a, T b) { return T(u64(a) * b); });
        if (part == "hi") return lanewise(op, [](T a, T b) { return high_half(a, b); });
        if (part == "wide") return lanewise(op, [](T a, T b) { return Wide(a) * b; });
    } else {
        if (part == "lo") return lanewise(op, [](T a, T b, T c) { return T(u64(a) * b + c); });
        if (part == "hi") return lanewise(op, [](T a, T b, T c) { return T(high_half(a, b) + c); });
        if (part == "wide") return lanewise(op, [](T a, T b, Wide c) { return Wide(a) * b + c; });
    }
    return nullptr;
}

template <typename T>
static Handler on_integers(Opcode& op) {
    using Unsigned = std::make_unsigned_t<T>;
    std::string_view name = op.name;
    if (name == "mul" || name == "mad") return product<T>(op);
    if (name == "add") return lanewise(op, [](T a, T b) { return T(a + b); });
    if (name == "sub") return lanewise(op, [](T a, T b) { return T(a - b); });
    if (name == "div") return lanewise(op, [](T a, T b) { return quotient(a, b); });
    if (name == "rem") return lanewise(op, [](T a, T b) { return T(a - quotient(a, b) * b); });
    if (name == "neg") return lanewise(op, [](T a) { return T(-a); });
    if (name == "abs") return lanewise(op, [](T a) { return a > 0 ? a : T(-a); });
    if (name == "min") return lanewise(op, [](T a, T b) { return std::min(a, b); });
    if (name == "max") return lanewise(op, [](T a, T b) { return std::max(a, b); });
    if (name == "bfe") return lanewise(op, [](T a, u8 b, u8 c) { return extract_field(a, b, c); });
    if (name == "shr") {
        return lanewise(op, [](T a, u32 b) {
            return b < bit_count<T> ? T(a >> b) : T(a >> (bit_count<T> - 1) >> 1);
        });
    }
    if constexpr (std::is_unsigned_v<T>) {
        if (name == "shl")
            return lanewise(op, [](T a, u32 b) { return T(b < 64 ? u64(a) << b : 0); });
        if (name == "and") return lanewise(op, [](T a, T b) { return T(a & b); });
        if (name == "or") return lanewise(op, [](T a, T b) { return T(a | b); });
        if (name == "xor") return lanewise(op, [](T a, T b) { return T(a ^ b); });
        if (name == "not") return lanewise(op, [](T a) { return T(~a); });
        if (name == "popc") return lanewise(op, [](Unsigned a) { return std::popcount(a); });
        if (name == "clz") return lanewise(op, [](Unsigned a) { return std::countl_zero(a); });
        if (name == "bfi")
            return lanewise(op, [](T a, T b, u8 c, u8 d) { return insert_field(a, b, c, d); });
    }
    return nullptr;
}

static Handler on_words(Opcode& op) {
    if (op.name == "prmt")
        return lanewise(op, [](u32 a, u32 b, u32 c) { return permute_bytes(a, b, c); });
    if (op.name != "shf" || !op.take("wrap")) return nullptr;
    if (op.take("l")) {
        return lanewise(op, [](u32 a, u32 b, u32 c) { return (u64(b) << 32 | a) << c % 32 >> 32; });
    }
    op.take("r");
    return lanewise(op, [](u32 a, u32 b, u32 c) { return u32((u64(b) << 32 | a) >> c % 32); });
}

// A NaN loses to a number, and -0 is less than 0.
template <typename T>
static T lesser(T a, T b) {
    return a < b || b != b || (a == b && std::signbit(a)) ? a : b;
}

template <typename T>
static Handler on_floats(Opcode& op) {
    std::string_view name = op.name;
    op.take_any({"approx", "full"});
    if (name == "add") return lanewise(op, [](T a, T b) { return a + b; });
    if (name == "sub") return lanewise(op, [](T a, T b) { return a - b; });
    if (name == "mul") return lanewise(op, [](T a, T b) { return a * b; });
    if (name == "div") return lanewise(op, [](T a, T b) { return a / b; });
    if (name == "fma") return lanewise(op, [](T a, T b, T c) { return std::fma(a, b, c); });
    if (name == "neg") return lanewise(op, [](T a) { return -a; });
    if (name == "abs") return lanewise(op, [](T a) { return std::fabs(a); });
    if (name == "min") return lanewise(op, [](T a, T b) { return lesser(a, b); });
    if (name == "max") return lanewise(op, [](T a, T b) { return -lesser(-a, -b); });
    if (name == "copysign") return lanewise(op, [](T a, T b) { return std::copysign(b, a); });
    if (name == "rcp") return lanewise(op, [](T a) { return 1 / a; });
    if (name == "sqrt") return lanewise(op, [](T a) { return std::sqrt(a); });
    if (name == "rsqrt") return lanewise(op, [](T a) { return 1 / std::sqrt(a); });
    if (name == "ex2") return lanewise(op, [](T a) { return std::exp2(a); });
    if (name == "lg2") return lanewise(op, [](T a) { return std::log2(a); });
    if (name == "sin") return lanewise(op, [](T a) { return std::sin(a); });
    if (name == "cos") return lanewise(op, [](T a) { return std::cos(a); });
    return nullptr;
}

static Handler on_predicates(Opcode& op) {
    if (op.name == "and") return lanewise(op, [](bool a, bool b) { return a && b; });
    if (op.name == "or") return lanewise(op, [](bool a, bool b) { return a || b; });
    if (op.name == "xor") return lanewise(op, [](bool a, bool b) { return a != b; });
    if (op.name == "not") return lanewise(op, [](bool a) { return !a; });
    return nullptr;
}

// A comparison is the set of outcomes for which it holds.
enum Outcome : u64 { less = 1, equal = 2, greater = 4, unordered = 8 };

template <typename T>
static Handler comparison(Opcode& op) {
    static const std::map<std::string_view, u64> outcomes = {
        {"eq", equal},
        {"ne", less | greater},
        {"lt", less},
        {"le", less | equal},
        {"gt", greater},
        {"ge", greater | equal},
        {"equ", equal | unordered},
        {"neu", less | greater | unordered},
        {"ltu", less | unordered},
        {"leu", less | equal | unordered},
        {"gtu", greater | unordered},
        {"geu", greater | equal | unordered},
        {"num", less | equal | greater},
        {"nan", unordered},
    };
    auto found = outcomes.find(op.take_type());
    if (found == outcomes.end() || op.destinations != 1) return nullptr;
    op.extra_operands = {found->second};
    return lanewise(op, [](T a, T b, u64 accepted) {
        u64 outcome = a < b ? less : a == b ? equal : a > b ? greater : unordered;
        return u64((outcome & accepted) != 0);
    });
}

void take_float_modifiers(Opcode& op, Instruction& instruction) {
    if (op.take("rz")) instruction.rounding = FE_TOWARDZERO;
    if (op.take("rm")) instruction.rounding = FE_DOWNWARD;
    if (op.take("rp")) instruction.rounding = FE_UPWARD;
    op.take("rn");
    instruction.flushes_subnormals = op.take("ftz");
    instruction.saturates = op.take("sat");
}

void decode_arithmetic(Opcode& op, Instruction& instruction) {
    std::string_view type = op.take_type();
    Handler& handler = instruction.handler;
    if (op.name == "selp") {
        handler = lanewise(op, [](u64 a, u64 b, u64 first) { return first ? a : b; });
    } else if (type == "pred") {
        handler = on_predicates(op);
    } else if (op.name == "prmt" || op.name == "shf") {
        handler = on_words(op);
    } else if (type.starts_with('f')) {
        take_float_modifiers(op, instruction);
        handler = with_float(type, [&]<typename T>(T) {
            return op.name == "setp" ? comparison<T>(op) : on_floats<T>(op);
        });
    } else {
        handler = with_integer(type, [&]<typename T>(T) {
            return op.name == "setp" ? comparison<T>(op) : on_integers<T>(op);
        });
    }
}

}  // namespace ptx
