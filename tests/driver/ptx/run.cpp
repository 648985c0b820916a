// Runs a launch: one block at a time, and in it one warp at a time until that must wait.
//
// The lanes of a warp execute an instruction together. Where a branch parts them, the warp has
// several paths, and the one at the lowest rank goes on until it meets another.

#include <algorithm>

#include "code.h"

namespace ptx {

struct Path {
    uint32_t at;
    Mask lanes;
};

static std::string triple(uint64_t x, uint64_t y, uint64_t z) {
    return "(" + std::to_string(x) + ", " + std::to_string(y) + ", " + std::to_string(z) + ")";
}

static Size position(uint64_t index, Size size) {
    return {unsigned(index % size[0]), unsigned(index / size[0] % size[1]),
            unsigned(index / size[0] / size[1])};
}

class WarpRunner {
   public:
    WarpRunner(Block& block, unsigned first_thread, unsigned threads, Register* registers)
        : code(*block.launch.kernel.code),
          warp{&block, first_thread, registers, code.constants.data()},
          lanes(threads >= warp_size ? all_lanes : (Mask(1) << threads) - 1) {
        set_everywhere(block_size, block.launch.block);
        set_everywhere(grid_size, block.launch.grid);
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            Size thread = position(first_thread + lane, block.launch.block);
            for (unsigned axis = 0; axis < 3; ++axis)
                registers[thread_id + axis].lane[lane] = thread[axis];
            registers[lane_id].lane[lane] = lane;
        }
    }

    void start(Size block) {
        set_everywhere(block_id, block);
        paths = {{0, lanes}};
    }

    // Returns once every lane has exited or waits at a barrier.
    void run_until_barrier(Counts& counts) {
        while (std::optional<Path> path = take_runnable()) follow(*path, counts);
        for (Path path : paths) {
            if (code.instructions[path.at].flow == Flow::barrier) continue;
            warp.suspect = std::countr_zero(path.lanes);
            throw Fault{Fault::deadlock, "has threads that wait for each other for ever", {},
                        place(path.at)};
        }
    }

    // Lanes that have exited count as arrived.
    void vote_at_barrier() {
        for (Path path : paths) {
            const std::vector<Operand>& operands = code.instructions[path.at].operands;
            warp.block->voters += std::popcount(path.lanes);
            if (operands.size() == 3)
                warp.block->votes += std::popcount(true_lanes(operands[2]) & path.lanes);
        }
    }

    void pass_barrier(Counts& counts) {
        for (Path& path : paths) execute(path.at++, path.lanes, path.lanes, counts);
    }

   private:
    const Code& code;
    Warp warp;
    Mask lanes;
    std::vector<Path> paths;

    void set_everywhere(Special first, Size values) {
        for (unsigned axis = 0; axis < 3; ++axis)
            std::ranges::fill(warp.registers[first + axis].lane, values[axis]);
    }

    std::string place(uint32_t at) const {
        auto of = [&](Special first) {
            const Register* axes = warp.registers + first;
            unsigned lane = warp.suspect;
            return triple(axes[0].lane[lane], axes[1].lane[lane], axes[2].lane[lane]);
        };
        return "line " + std::to_string(code.instructions[at].line) + " of its PTX, block " +
               of(block_id) + ", thread " + of(thread_id);
    }

    Mask true_lanes(Operand predicate) const {
        const uint64_t* values = warp.read(predicate);
        uint64_t mask = 0;
        for (uint64_t lane = 0; lane < warp_size; ++lane) mask |= (values[lane] & 1) << lane;
        return mask;
    }

    void add(Path path) {
        if (!path.lanes) return;
        auto same = std::ranges::find(paths, path.at, &Path::at);
        if (same == paths.end()) paths.push_back(path);
        else same->lanes |= path.lanes;
    }

    bool must_wait(Path path) const {
        const Instruction& instruction = code.instructions[path.at];
        if (instruction.flow != Flow::warp_sync) return instruction.flow == Flow::barrier;
        const uint64_t* members = warp.read(instruction.operands.back());
        Mask awaited = 0, elsewhere = 0;
        for_each_lane(path.lanes, [&](unsigned lane) { awaited |= members[lane]; });
        for (Path other : paths) elsewhere |= other.lanes & ~path.lanes;
        // A lane that is not in its own mask is never released.
        return (awaited & elsewhere) || (path.lanes & ~awaited);
    }

    std::optional<Path> take_runnable() {
        auto rank = [&](Path path) { return code.instructions[path.at].rank; };
        auto best = paths.end();
        for (auto path = paths.begin(); path != paths.end(); ++path) {
            if (!must_wait(*path) && (best == paths.end() || rank(*path) < rank(*best))) best = path;
        }
        if (best == paths.end()) return std::nullopt;
        Path taken = *best;
        paths.erase(best);
        return taken;
    }

    // Lanes whose guard is false do nothing, but the instruction is issued for them too.
    void execute(uint32_t at, Mask present, Mask enabled, Counts& counts) {
        const Instruction& instruction = code.instructions[at];
        counts.instructions += std::popcount(present);
        counts.warp_instructions += 1;
        if (!enabled) return;
        warp.suspect = std::countr_zero(enabled);
        bool is_directed = instruction.rounding != FE_TONEAREST;
        try {
            if (is_directed) fesetround(instruction.rounding);
            instruction.handler(warp, instruction, enabled);
            if (is_directed) fesetround(FE_TONEAREST);
        } catch (Fault& fault) {
            fault.place = place(at);
            throw;
        }
    }

    // Goes on until the lanes part, may have to wait, or may meet others.
    void follow(Path path, Counts& counts) {
        for (;;) {
            const Instruction& instruction = code.instructions[path.at];
            Mask enabled = path.lanes;
            if (instruction.guard) {
                Mask holds = true_lanes(*instruction.guard);
                enabled &= instruction.guard_is_negated ? ~holds : holds;
            }
            execute(path.at++, path.lanes, enabled, counts);
            if (enabled && (instruction.flow == Flow::branch || instruction.flow == Flow::exit)) {
                if (instruction.flow == Flow::branch) add({instruction.target, enabled});
                return add({path.at, path.lanes & ~enabled});
            }
            const Instruction& next = code.instructions[path.at];
            bool may_wait = next.flow == Flow::barrier || next.flow == Flow::warp_sync;
            if (may_wait || (next.is_target && !paths.empty())) return add(path);
        }
    }
};

static void run_block(Block& block, std::vector<WarpRunner>& warps, bool backwards,
                      Counts& counts) {
    for (std::string* memory : {&block.static_shared, &block.dynamic_shared, &block.local})
        std::ranges::fill(*memory, '\xff');
    do {
        block.votes = block.voters = 0;
        for (size_t n = 0; n < warps.size(); ++n) {
            WarpRunner& warp = warps[backwards ? warps.size() - 1 - n : n];
            warp.run_until_barrier(counts);
            warp.vote_at_barrier();
        }
        for (WarpRunner& warp : warps) warp.pass_barrier(counts);
    } while (block.voters > 0);
}

Counts run(const Launch& launch) {
    const Code& code = *launch.kernel.code;
    unsigned threads = launch.block[0] * launch.block[1] * launch.block[2];
    Block block{launch};
    block.static_shared.resize(launch.kernel.static_shared);
    block.dynamic_shared.resize(launch.dynamic_shared);
    block.local.resize(code.local_bytes * threads);

    // Kept between launches, since it has megabytes for a large kernel.
    static std::vector<Register>& registers = *new std::vector<Register>;
    size_t needed = size_t(code.registers) * ((threads + warp_size - 1) / warp_size);
    registers.resize(std::max(registers.size(), needed));
    std::vector<WarpRunner> warps;
    for (unsigned first = 0; first < threads; first += warp_size)
        warps.emplace_back(block, first, threads - first, &registers[warps.size() * code.registers]);

    Counts counts;
    uint64_t seed = launch.seed, blocks = uint64_t(launch.grid[0]) * launch.grid[1] * launch.grid[2];
    for (uint64_t step = 0; step < blocks; ++step) {
        Size at = position((seed / 4 + (seed & 1 ? blocks - step : step)) % blocks, launch.grid);
        for (WarpRunner& warp : warps) warp.start(at);
        run_block(block, warps, (seed / 2 + step) & 1, counts);
    }
    return counts;
}

}  // namespace ptx
