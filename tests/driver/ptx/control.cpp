// Branches, barriers, and the instructions in which the lanes of a warp meet.

#include "opcode.h"

namespace ptx {

enum Shuffle { up, down, butterfly, indexed };

// `shfl.sync.MODE to|in_range, value, distance, bounds, members`
template <Shuffle mode>
static void shuffle(Warp& warp, const Instruction& instruction, Mask mask) {
    const std::vector<Operand>& operands = instruction.operands;
    const Operand* sources = &operands[operands.size() - 4];
    Register values;
    memcpy(values.lane, warp.read(sources[0]), sizeof values);
    for_each_lane(mask, [&](int lane) {
        int distance = warp.read(sources[1])[lane] & 31, bounds = warp.read(sources[2])[lane];
        int group = bounds >> 8 & 31, limit = (lane & group) | (bounds & 31 & ~group);
        int from = mode == up          ? lane - distance
                   : mode == down      ? lane + distance
                   : mode == butterfly ? lane ^ distance
                                       : (lane & group) | (distance & ~group);
        bool is_in_range = mode == up ? from >= limit : from <= limit;
        if (!is_in_range) from = lane;
        // What an absent lane gives is undefined, so it looks like unwritten memory.
        warp.write(operands[0])[lane] = mask >> from & 1 ? values.lane[from] : ~u64(0);
        if (operands.size() == 6) warp.write(operands[1])[lane] = is_in_range;
    });
}

enum Tally { ballot, count, any, all };

// `vote.sync.MODE to, vote, members`
template <Tally tally>
static void vote(Warp& warp, const Instruction& instruction, Mask mask) {
    const std::vector<Operand>& operands = instruction.operands;
    Mask yes = 0;
    for_each_lane(mask, [&](unsigned lane) { yes |= Mask(warp.read(operands[1])[lane]) << lane; });
    for_each_lane(mask, [&](unsigned lane) {
        Mask members = mask & warp.read(operands[2])[lane], votes = yes & members;
        warp.write(operands[0])[lane] = tally == ballot ? votes
                                        : tally == any  ? votes != 0
                                                        : votes == members;
    });
}

// `bar.red.MODE to, barrier, vote`. The votes were counted as the barrier opened.
template <Tally tally>
static void barrier_result(Warp& warp, const Instruction& instruction, Mask mask) {
    unsigned votes = warp.block->votes;
    u64 result = tally == count ? votes : tally == any ? votes != 0 : votes == warp.block->voters;
    for_each_lane(mask, [&](unsigned lane) { warp.write(instruction.operands[0])[lane] = result; });
}

// Each reading is years after the last, so a kernel that waits for some time to pass does not.
static void read_clock(Warp& warp, const Instruction& instruction, Mask mask) {
    u64 now = warp.block->clock_ns += u64(1) << 56;
    for_each_lane(mask, [&](unsigned lane) { warp.write(instruction.operands[0])[lane] = now; });
}

static void nothing(Warp&, const Instruction&, Mask) {}

static void trap(Warp& warp, const Instruction&, Mask mask) {
    warp.suspect = std::countr_zero(mask);
    throw Fault{Fault::trap, "trapped"};
}

void decode_control(Opcode& op, Instruction& instruction) {
    auto set = [&](Flow flow, size_t arity, Handler handler) {
        instruction.flow = flow, op.arity = arity, instruction.handler = handler;
    };
    std::string_view name = op.name;
    op.take_any({"uni", "aligned"});
    if (name == "bra") set(Flow::branch, 0, nothing);
    if (name == "ret" || name == "exit") set(Flow::exit, 0, nothing);
    if (name == "trap") set(Flow::exit, 0, trap);
    if (name == "clock") set(Flow::next, 1, read_clock);
    if (name == "membar" && !op.take_type().empty()) set(Flow::next, 0, nothing);
    if (name == "bar" && op.take("sync"))
        set(op.take("warp") ? Flow::warp_sync : Flow::barrier, 1, nothing);
    if (name == "bar" && op.take("red") && !op.take_type().empty()) {
        if (op.take("popc")) set(Flow::barrier, 3, barrier_result<count>);
        if (op.take("or")) set(Flow::barrier, 3, barrier_result<any>);
        if (op.take("and")) set(Flow::barrier, 3, barrier_result<all>);
    }
    if (name == "vote" && op.take("sync") && !op.take_type().empty()) {
        if (op.take("ballot")) set(Flow::warp_sync, 3, vote<ballot>);
        if (op.take("any")) set(Flow::warp_sync, 3, vote<any>);
        if (op.take("all")) set(Flow::warp_sync, 3, vote<all>);
    }
    if (name == "shfl" && op.take("sync") && op.take("b32")) {
        size_t arity = 4 + op.destinations;
        if (op.take("up")) set(Flow::warp_sync, arity, shuffle<up>);
        if (op.take("down")) set(Flow::warp_sync, arity, shuffle<down>);
        if (op.take("bfly")) set(Flow::warp_sync, arity, shuffle<butterfly>);
        if (op.take("idx")) set(Flow::warp_sync, arity, shuffle<indexed>);
    }
}

}  // namespace ptx
