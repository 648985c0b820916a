// Loads, stores and atomics. Each access is checked for its alignment and its bounds.

#include "opcode.h"

namespace ptx {

// Bytes that a kernel may touch: their generic address, and where the host has them.
struct Region {
    u64 start = 0, bytes = 0;
    char* data = nullptr;

    bool holds(u64 address, u64 count) const {
        return address - start < bytes && count <= bytes - (address - start);
    }
};

static Region global_region(const Launch& launch, u64 address) {
    auto after = std::ranges::upper_bound(launch.reachable, address, {}, &Range::start);
    if (after == launch.reachable.begin()) return {};
    return {after[-1].start, after[-1].bytes, reinterpret_cast<char*>(after[-1].start)};
}

[[gnu::noinline]] static Region find_region(Warp& warp, unsigned lane, u64 address, u64 count,
                                            bool writes) {
    warp.suspect = lane;
    Block& block = *warp.block;
    auto within = [&](const char* name, u64 start, char* data, u64 bytes) {
        if (Region region{start, bytes, data}; region.holds(address, count)) return region;
        throw Fault{Fault::illegal_address, "touched offset " +
                                                std::to_string(int64_t(address - start)) + " of " +
                                                std::to_string(bytes) + " bytes of " + name};
    };
    Space space = Space(address >> 60);
    u64 start = window(space);
    if (space == Space::shared && address - start >= dynamic_shared_start / 2) {
        return within("dynamic shared memory", start + dynamic_shared_start,
                      block.dynamic_shared.data(), block.dynamic_shared.size());
    }
    if (space == Space::shared) {
        return within("static shared memory", start, block.static_shared.data(),
                      block.static_shared.size());
    }
    if (space == Space::local) {
        u64 bytes = block.launch.kernel.code->local_bytes;
        char* own = block.local.data() + (warp.first_thread + lane) * bytes;
        return within("local memory", start, own, bytes);
    }
    if (space == Space::parameter && !writes) {
        std::string& parameters = block.launch.parameters;
        return within("parameters", start, parameters.data(), parameters.size());
    }
    if (space == Space::variable) {
        std::string& variables = block.launch.variables;
        return within("the module's variables", start, variables.data(), variables.size());
    }
    if (Region region = global_region(block.launch, address); region.holds(address, count))
        return region;
    throw Fault{Fault::illegal_address, writes ? "wrote" : "read", address};
}

// Calls `visit` with each lane and the `count` bytes that its address names.
template <typename Visit>
static void access(Warp& warp, const Instruction& instruction, Operand base, Mask mask, u64 count,
                   bool writes, Visit visit) {
    const u64* bases = warp.read(base);
    // An address within a space may be in a register of 32 bits.
    u64 significant = instruction.space == Space::global ? ~u64(0) : ~u32(0);
    Region region;
    for_each_lane(mask, [&](unsigned lane) {
        u64 address = window(instruction.space) | ((bases[lane] + instruction.offset) & significant);
        if (address & (count - 1)) {
            warp.suspect = lane;
            throw Fault{Fault::misaligned,
                        "made a misaligned access of " + std::to_string(count) + " bytes"};
        }
        if (!region.holds(address, count) || region.start == window(Space::local))
            region = find_region(warp, lane, address, count, writes);
        visit(lane, region.data + (address - region.start));
    });
}

template <typename T>
static void load(Warp& warp, const Instruction& instruction, Mask mask) {
    const std::vector<Operand>& operands = instruction.operands;
    size_t count = operands.size() - 1;
    access(warp, instruction, operands[count], mask, count * sizeof(T), false,
           [&](unsigned lane, const char* data) {
               for (size_t n = 0; n < count; ++n) {
                   T value;
                   memcpy(&value, data + n * sizeof(T), sizeof(T));
                   warp.write(operands[n])[lane] = to_bits(value);
               }
           });
}

template <typename T>
static void store(Warp& warp, const Instruction& instruction, Mask mask) {
    const std::vector<Operand>& operands = instruction.operands;
    size_t count = operands.size() - 1;
    access(warp, instruction, operands[0], mask, count * sizeof(T), true,
           [&](unsigned lane, char* data) {
               for (size_t n = 0; n < count; ++n) {
                   T value = from_bits<T>(warp.read(operands[n + 1])[lane]);
                   memcpy(data + n * sizeof(T), &value, sizeof(T));
               }
           });
}

// One lane runs at a time, so a plain read and write are atomic.
template <typename T, typename Update>
static Handler atomic(Opcode& op, size_t arity, Update) {
    op.arity = arity;
    return [](Warp& warp, const Instruction& instruction, Mask mask) {
        const std::vector<Operand>& operands = instruction.operands;
        access(warp, instruction, operands[1], mask, sizeof(T), true, [&](unsigned lane, char* at) {
            T old, first = from_bits<T>(warp.read(operands[2])[lane]);
            memcpy(&old, at, sizeof(T));
            T updated = Update()(old, first, from_bits<T>(warp.read(operands.back())[lane]));
            memcpy(at, &updated, sizeof(T));
            warp.write(operands[0])[lane] = to_bits(old);
        });
    };
}

template <typename T>
static Handler atomic(Opcode& op) {
    if (op.take("add")) return atomic<T>(op, 3, [](T old, T a, T) { return old + a; });
    if constexpr (!is_float<T>) {
        if (op.take("exch")) return atomic<T>(op, 3, [](T, T a, T) { return a; });
        if (op.take("min")) return atomic<T>(op, 3, [](T old, T a, T) { return std::min(old, a); });
        if (op.take("max")) return atomic<T>(op, 3, [](T old, T a, T) { return std::max(old, a); });
        if (op.take("and")) return atomic<T>(op, 3, [](T old, T a, T) { return old & a; });
        if (op.take("or")) return atomic<T>(op, 3, [](T old, T a, T) { return old | a; });
        if (op.take("xor")) return atomic<T>(op, 3, [](T old, T a, T) { return old ^ a; });
        if (op.take("cas"))
            return atomic<T>(op, 4, [](T old, T a, T b) { return old == a ? b : old; });
    }
    return nullptr;
}

static Space take_space(Opcode& op) {
    if (op.take("shared")) return Space::shared;
    if (op.take("local")) return Space::local;
    if (op.take("param")) return Space::parameter;
    op.take_any({"global", "const"});
    return Space::global;
}

void decode_memory(Opcode& op, Instruction& instruction) {
    std::string_view type = op.take_type();
    instruction.space = take_space(op);
    Handler& handler = instruction.handler;
    if (op.name == "cvta") {
        u64 start = window(instruction.space);
        op.extra_operands = {op.take("to") ? -start : start};
        handler = lanewise(op, [](u64 address, u64 shift) { return address + shift; });
    } else if (op.name == "atom") {
        auto choose = [&]<typename T>(T) { return atomic<T>(op); };
        handler = type.starts_with('f') ? with_float(type, choose) : with_integer(type, choose);
    } else {
        // There is no cache.
        for (auto hint : {"volatile", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"}) op.take(hint);
        op.arity = 1 + (op.take("v4") ? 4 : op.take("v2") ? 2 : 1);
        handler = with_any_type(
            type, [&]<typename T>(T) -> Handler { return op.name == "ld" ? load<T> : store<T>; });
    }
}

}  // namespace ptx
