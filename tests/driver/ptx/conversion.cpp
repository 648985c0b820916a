// `mov` and `cvt`.

#include <limits>

#include "opcode.h"

namespace ptx {

// Out of range, the result is the nearest end. A NaN gives 0, or only the top bit where either
// type has 64 bits.
template <typename To, typename From>
static To float_to_integer(From value) {
    using Limits = std::numeric_limits<To>;
    double whole = std::nearbyint(double(value));
    if (whole != whole)
        return sizeof(To) == 8 || sizeof(From) == 8 ? To(u64(1) << (8 * sizeof(To) - 1)) : 0;
    if (whole >= double(Limits::max() / 2 + 1) * 2) return Limits::max();
    return whole <= double(Limits::min()) ? Limits::min() : To(whole);
}

static bool take_integer_rounding(Opcode& op, Instruction& instruction) {
    std::string_view mode = op.take_any({"rni", "rzi", "rmi", "rpi"});
    if (mode == "rzi") instruction.rounding = FE_TOWARDZERO;
    if (mode == "rmi") instruction.rounding = FE_DOWNWARD;
    if (mode == "rpi") instruction.rounding = FE_UPWARD;
    return !mode.empty();
}

template <typename To, typename From>
static Handler conversion(Opcode& op, Instruction& instruction) {
    if constexpr (is_float<To> || is_float<From>) take_float_modifiers(op, instruction);
    if constexpr (is_float<From> && !is_float<To>) {
        if (!take_integer_rounding(op, instruction)) return nullptr;
        return lanewise(op, [](From a) { return float_to_integer<To>(a); });
    } else {
        if constexpr (is_float<From> && std::is_same_v<To, From>) {
            if (take_integer_rounding(op, instruction))
                return lanewise(op, [](From a) { return To(std::nearbyint(double(a))); });
        }
        return lanewise(op, [](From a) { return To(a); });
    }
}

// `mov.b64 {low, high}, whole`
template <typename Half>
static void split(Warp& warp, const Instruction& instruction, Mask mask) {
    const std::vector<Operand>& operands = instruction.operands;
    for_each_lane(mask, [&](unsigned lane) {
        u64 whole = warp.read(operands[2])[lane];
        warp.write(operands[0])[lane] = Half(whole);
        warp.write(operands[1])[lane] = Half(whole >> 8 * sizeof(Half));
    });
}

template <typename Half>
static Handler split_or_join(Opcode& op) {
    if (op.destinations == 1)
        return lanewise(op, [](Half low, Half high) { return low | u64(high) << 8 * sizeof(Half); });
    op.arity = 3;
    return split<Half>;
}

void decode_conversion(Opcode& op, Instruction& instruction) {
    std::string_view from = op.take_type();
    if (op.name == "cvt") {
        instruction.handler = with_any_type(op.take_type(), [&]<typename To>(To) {
            return with_any_type(
                from, [&]<typename From>(From) { return conversion<To, From>(op, instruction); });
        });
    } else if (op.operands == 2) {
        instruction.handler = lanewise(op, [](u64 a) { return a; });
    } else if (op.operands == 3 && (from == "b32" || from == "b64")) {
        instruction.handler = from == "b32" ? split_or_join<u16>(op) : split_or_join<u32>(op);
    }
}

}  // namespace ptx
