// An opcode such as `fma.rn.f32`, and the tools with which decoders turn it into a handler.
#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>
#include <type_traits>
#include <utility>

#include "code.h"

namespace ptx {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using f16 = _Float16;

// A decoder takes each modifier that it honours, so that any other is refused and not ignored.
struct Opcode {
    std::string_view name;
    std::vector<std::string_view> modifiers;
    // How many operands the text gives, and how many of them are in its first.
    size_t operands, destinations;

    // What the decoder adds: constants after those operands, and how many there must then be.
    std::vector<u64> extra_operands = {};
    size_t arity = 0;

    bool take(std::string_view modifier) { return std::erase(modifiers, modifier); }

    // The first of these that is present, or nothing.
    std::string_view take_any(std::initializer_list<std::string_view> choices) {
        for (std::string_view choice : choices) {
            if (take(choice)) return choice;
        }
        return "";
    }

    // Types come last, so of two this gives the source's first.
    std::string_view take_type() {
        if (modifiers.empty()) return "";
        std::string_view type = modifiers.back();
        modifiers.pop_back();
        return type;
    }
};

// Each sets the instruction's handler or flow, unless the opcode is not among its own.
void decode_arithmetic(Opcode& opcode, Instruction& instruction);
void decode_conversion(Opcode& opcode, Instruction& instruction);
void decode_memory(Opcode& opcode, Instruction& instruction);
void decode_control(Opcode& opcode, Instruction& instruction);

// Takes `.rn` and its kin, `.ftz` and `.sat`.
void take_float_modifiers(Opcode& opcode, Instruction& instruction);

template <typename T>
constexpr bool is_float = std::is_floating_point_v<T> || std::is_same_v<T, f16>;

template <typename T>
using Bits = std::conditional_t<sizeof(T) == 8, u64, std::conditional_t<sizeof(T) == 4, u32, u16>>;

template <typename T>
T from_bits(u64 bits) {
    if constexpr (is_float<T>) return std::bit_cast<T>(Bits<T>(bits));
    else return T(bits);
}

template <typename T>
u64 to_bits(T value) {
    if constexpr (is_float<T>) return std::bit_cast<Bits<T>>(value);
    else return u64(value);
}

// These call `choose` with a zero of the type that is named, if it is one of theirs.
template <typename Choose>
Handler with_integer(std::string_view type, Choose choose) {
    if (type == "s16") return choose(int16_t());
    if (type == "s32") return choose(int32_t());
    if (type == "s64") return choose(int64_t());
    if (type == "u16" || type == "b16") return choose(u16());
    if (type == "u32" || type == "b32") return choose(u32());
    if (type == "u64" || type == "b64") return choose(u64());
    return nullptr;
}

template <typename Choose>
Handler with_float(std::string_view type, Choose choose) {
    if (type == "f32") return choose(float());
    if (type == "f64") return choose(double());
    return nullptr;
}

template <typename Choose>
Handler with_any_type(std::string_view type, Choose choose) {
    if (type == "s8") return choose(int8_t());
    if (type == "u8" || type == "b8") return choose(u8());
    if (type == "f16") return choose(f16());
    return type.starts_with('f') ? with_float(type, choose) : with_integer(type, choose);
}

template <typename T>
T flushed(T value, const Instruction& instruction) {
    if constexpr (std::is_floating_point_v<T>) {
        if (instruction.flushes_subnormals && std::fpclassify(value) == FP_SUBNORMAL)
            return std::copysign(T(0), value);
    }
    return value;
}

template <typename T>
T saturated(T value, const Instruction& instruction) {
    if constexpr (is_float<T>) {
        if (instruction.saturates) return value > 1 ? T(1) : value > 0 ? value : T(0);
    }
    return value;
}

template <typename Function, typename... Source, size_t... n>
void run_lanewise(Warp& warp, const Instruction& instruction, Mask mask,
                  std::index_sequence<n...>) {
    const u64* sources[] = {warp.read(instruction.operands[n + 1])...};
    u64* to = warp.write(instruction.operands[0]);
    if (mask == all_lanes && !instruction.flushes_subnormals && !instruction.saturates) {
#pragma GCC ivdep
        for (unsigned lane = 0; lane < warp_size; ++lane)
            to[lane] = to_bits(Function()(from_bits<Source>(sources[n][lane])...));
        return;
    }
    for_each_lane(mask, [&](unsigned lane) {
        auto result = Function()(flushed(from_bits<Source>(sources[n][lane]), instruction)...);
        to[lane] = to_bits(saturated(flushed(result, instruction), instruction));
    });
}

template <typename Function, typename Result, typename... Source>
Handler handler_for(Opcode& opcode, Result (Function::*)(Source...) const) {
    opcode.arity = 1 + sizeof...(Source);
    return [](Warp& warp, const Instruction& instruction, Mask mask) {
        run_lanewise<Function, Source...>(warp, instruction, mask,
                                          std::index_sequence_for<Source...>());
    };
}

// The handler that computes `first operand = function(the others)` in each lane. The function
// captures nothing, and the types of its parameters say how the operands are read.
template <typename Function>
Handler lanewise(Opcode& opcode, Function) {
    return handler_for(opcode, &Function::operator());
}

}  // namespace ptx
