// The pages behind an allocation, between unmapped guards. An address in a guard is taken for a
// stray access to that allocation.

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "state.h"

constexpr size_t allocation_alignment = 256;
constexpr size_t guard_bytes = 1 << 20;
// Freed addresses stay unmapped until this many more have been freed.
constexpr size_t quarantine_length = 1024;
constexpr size_t filler_bytes = 4 << 20;

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// The pages that can be touched.
static size_t open_bytes(const Allocation& allocation) {
    return round_up(allocation.bytes, sysconf(_SC_PAGESIZE));
}
static char* open_end(const Allocation& allocation) {
    return reinterpret_cast<char*>(allocation.start) +
           round_up(allocation.bytes, allocation_alignment);
}
static char* open_start(const Allocation& allocation) {
    return open_end(allocation) - open_bytes(allocation);
}

// A file of 0xff. Private mappings of it fill a large arena without using memory.
static int filler() {
    static int file = [] {
        int file = memfd_create("filler", MFD_CLOEXEC);
        std::string ones(filler_bytes, '\xff');
        return write(file, ones.data(), ones.size()) == ssize_t(ones.size()) ? file : -1;
    }();
    return file;
}

// Device memory carries a protection key, so that the host cannot touch it. Negative where the CPU
// has no such keys.
static int device_key() {
    static int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    return key;
}

// For the calling thread only.
void allow_device_memory(bool allowed) {
    if (device_key() >= 0) pkey_set(device_key(), allowed ? 0 : PKEY_DISABLE_ACCESS);
}

bool is_pageable(Address address) {
    unsigned char resident;
    void* page = reinterpret_cast<void*>(address & -sysconf(_SC_PAGESIZE));
    return address >> 32 && !allocation_near(address) && mincore(page, 1, &resident) == 0;
}

static void* reserve(void* at, size_t bytes) {
    return mmap(at, bytes, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);
}

void map_pages(Allocation& allocation) {
    void* region = reserve(nullptr, open_bytes(allocation) + 2 * guard_bytes);
    require(region != MAP_FAILED, OUT_OF_MEMORY);
    allocation.start = Address(region) + guard_bytes + open_bytes(allocation) -
                       round_up(allocation.bytes, allocation_alignment);
}

void open_pages(Allocation& allocation) {
    char* end = open_end(allocation);
    for (char* at = open_start(allocation); at < end; at += filler_bytes) {
        void* mapped = mmap(at, std::min<size_t>(filler_bytes, end - at), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, filler(), 0);
        require(mapped != MAP_FAILED, OUT_OF_MEMORY, "the test driver cannot map more memory");
    }
    if (allocation.on_device() && device_key() >= 0) {
        pkey_mprotect(open_start(allocation), open_bytes(allocation), PROT_READ | PROT_WRITE,
                      device_key());
    }
    allocation.usable = true;
}

void unmap_pages(const Allocation& allocation) {
    if (allocation.space == Space::registered) return;
    munmap(open_start(allocation) - guard_bytes, open_bytes(allocation) + 2 * guard_bytes);
}

void retire_pages(const Ref<Allocation>& allocation) {
    allocation->usable = false;
    state.allocations.erase(allocation->start);
    if (allocation->space == Space::registered) return;
    reserve(open_start(*allocation), open_bytes(*allocation));
    state.quarantine.push_back(allocation);
    if (state.quarantine.size() > quarantine_length) {
        unmap_pages(*state.quarantine.front());
        state.quarantine.pop_front();
    }
}

void explain_host_crashes() {
    static struct sigaction previous;
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    action.sa_sigaction = [](int, siginfo_t* details, void*) {
        if (details->si_code == SEGV_PKUERR) {
            constexpr std::string_view text = "test driver: the host touched device memory\n";
            [[maybe_unused]] auto written = write(STDERR_FILENO, text.data(), text.size());
        }
        // The instruction runs again, and meets the handler that was there.
        sigaction(SIGSEGV, &previous, nullptr);
    };
    sigaction(SIGSEGV, &action, &previous);
}

// The allocation, live or lately freed, whose bytes or guards hold this address.
Ref<Allocation> allocation_near(Address address) {
    auto holds = [&](const Ref<Allocation>& one) {
        if (one->space == Space::registered) return address - one->start < one->bytes;
        return address - Address(open_start(*one) - guard_bytes) <
               open_bytes(*one) + 2 * guard_bytes;
    };
    auto next = state.allocations.upper_bound(address);
    if (next != state.allocations.end() && holds(next->second)) return next->second;
    if (next != state.allocations.begin() && holds((--next)->second)) return next->second;
    auto freed = std::ranges::find_if(state.quarantine, holds);
    return freed == state.quarantine.end() ? nullptr : *freed;
}
