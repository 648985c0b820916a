// A step's stand-in on the device; stand_in.rs explains the stamps.
#include "../ops/kernel.cuh"

struct Probe {
    u64 address;
    u64 salt;
};

struct StandIn {
    const Probe* probes;  // those to check, then those to stamp
    u64* uses;            // how often this step has run in this slot
    u64* fault;           // in pinned memory: the step and probe that first failed, plus one
    u64 nanoseconds;
    u64 jitter;
    u32 checks;
    u32 stamps;
    u64 step;
};

DEVICE volatile u64& word(const Probe& probe) {
    return *reinterpret_cast<volatile u64*>(probe.address);
}

DEVICE void check(const StandIn& a, u64 use, u32 first, u32 stride) {
    for (u32 i = first; i < a.checks; i += stride) {
        if (word(a.probes[i]) != use + a.probes[i].salt && *a.fault == 0) {
            *a.fault = (a.step << 32 | i) + 1;
        }
    }
}

// The second warp waits while the first one checks, so that checking adds little to the time.
KERNEL __launch_bounds__(64) stand_in(StandIn a) {
    u64 use = *a.uses + 1;
    if (threadIdx.x < 32) {
        check(a, use, threadIdx.x, 32);
    } else if (a.jitter) {
        wait_nanoseconds(a.nanoseconds / 128 * ((a.jitter + use) * 0x9e3779b97f4a7c15ull >> 56));
    } else {
        wait_nanoseconds(a.nanoseconds);
    }
    __syncthreads();
    check(a, use, threadIdx.x, 64);
    __syncthreads();
    for (u32 i = threadIdx.x; i < a.stamps; i += 64) {
        word(a.probes[a.checks + i]) = use + a.probes[a.checks + i].salt;
    }
    if (threadIdx.x == 0) *a.uses = use;
}
