// A kernel's instructions once they are decoded, and the warp on which they work.
#pragma once

#include <bit>
#include <cfenv>
#include <cstring>
#include <optional>

#include "ptx.h"

namespace ptx {

constexpr unsigned warp_size = 32;
// A bit for each thread of a warp.
using Mask = uint32_t;
constexpr Mask all_lanes = ~Mask(0);

// One register in each thread of a warp. A narrow value is extended to 64 bits.
struct alignas(64) Register {
    uint64_t lane[warp_size];
};

// The first registers of every kernel. The first four have an x, a y and a z.
enum Special : uint32_t {
    thread_id = 0,
    block_size = 3,
    block_id = 6,
    grid_size = 9,
    lane_id = 12,
    discarded,
    special_count,
};

struct Operand {
    bool is_constant;
    uint32_t index;
};

// The top bits of a generic address name its space. Global addresses are the host's own.
enum class Space : uint64_t { global, shared, local, parameter, variable };
constexpr uint64_t window(Space space) { return uint64_t(space) << 60; }

// Far enough from static shared memory that an overrun of either is noticed.
constexpr uint64_t dynamic_shared_start = 1 << 20;

enum class Flow {
    next,
    branch,
    exit,
    barrier,
    // Waits for the lanes that its last operand names.
    warp_sync,
};

struct Instruction;
struct Warp;
using Handler = void (*)(Warp&, const Instruction&, Mask);

struct Instruction {
    Handler handler = nullptr;
    Flow flow = Flow::next;
    // In the order of the text, with vectors spread out.
    std::vector<Operand> operands;
    std::optional<Operand> guard;
    bool guard_is_negated = false;

    int rounding = FE_TONEAREST;
    bool flushes_subnormals = false, saturates = false;
    // Of a load or store. Generic addresses count as global.
    Space space = Space::global;
    int64_t offset = 0;

    uint32_t target = 0;
    // Whether a branch leads here.
    bool is_target = false;
    // Of a warp's separate paths, the one at the lowest rank goes first.
    uint32_t rank = 0;
    unsigned line = 0;
};

struct Code {
    // The last one exits.
    std::vector<Instruction> instructions;
    std::vector<Register> constants;
    uint32_t registers = special_count;
    size_t local_bytes = 0;
};

// What the warps of the running block share.
struct Block {
    const Launch& launch;
    std::string static_shared, dynamic_shared, local;
    // How many threads voted yes at the barrier that is opening, and how many came.
    unsigned votes = 0, voters = 0;
    uint64_t clock_ns = 0;
};

struct Warp {
    Block* block;
    unsigned first_thread;
    Register* registers;
    const Register* constants;
    // The lane that a fault would be blamed on.
    unsigned suspect = 0;

    const uint64_t* read(Operand operand) const {
        return (operand.is_constant ? constants : registers)[operand.index].lane;
    }
    uint64_t* write(Operand operand) const { return registers[operand.index].lane; }
};

template <typename Visit>
void for_each_lane(Mask mask, Visit visit) {
    for (; mask; mask &= mask - 1) visit(unsigned(std::countr_zero(mask)));
}

}  // namespace ptx
