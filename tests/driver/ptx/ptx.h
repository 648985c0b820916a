// Reads PTX and executes it. This is all that the rest of the driver knows of either.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ptx {

struct Code;

struct Parameter {
    size_t offset, bytes;
};

struct Kernel {
    std::string name;
    std::vector<Parameter> parameters;
    size_t max_threads = 1024;
    size_t static_shared = 0;
    std::shared_ptr<const Code> code;
};

struct Module {
    int version;  // 8.0 is 80.
    int target;   // sm_90 is 90.
    // As in sm_90a, which no other architecture runs.
    bool target_is_exact;
    std::map<std::string, Kernel> kernels;
    // What its `.global` and `.const` variables hold at first.
    std::string variables;
};

// Why a text cannot be loaded.
struct Refusal {
    enum { malformed, not_modelled } kind;
    std::string message;
};

// Throws a `Refusal`.
Module parse(const std::string& text);

using Size = std::array<unsigned, 3>;

struct Range {
    uint64_t start, bytes;
};

struct Launch {
    const Kernel& kernel;
    Size grid, block;
    size_t dynamic_shared;
    std::string& parameters;
    std::string& variables;
    // The memory that the kernel may touch, in order of address.
    std::vector<Range> reachable;
    // Picks the order of blocks and of warps.
    uint64_t seed;
};

struct Counts {
    // Summed over threads.
    uint64_t instructions = 0;
    // Summed over warps. A warp whose threads part ways issues both paths.
    uint64_t warp_instructions = 0;
};

// What stopped a kernel.
struct Fault {
    enum { illegal_address, misaligned, trap, deadlock } kind;
    std::string what;
    std::optional<uint64_t> address = {};  // Of a refused access to global memory.
    std::string place = "";
};

// Throws a `Fault`. Only one launch may run at a time in the process.
Counts run(const Launch& launch);

}  // namespace ptx
