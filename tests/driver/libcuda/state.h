// Everything that the driver remembers. One lock guards all of it.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "../ptx/ptx.h"
#include "results.h"

// A number that is never used twice, so that a stale one is always noticed.
using Handle = uintptr_t;
using Address = uintptr_t;
template <typename T>
using Ref = std::shared_ptr<T>;

constexpr size_t max_shared_bytes = 227 * 1024;

struct Stream;

struct Context {
    Handle handle;
    int device;
    bool primary;
    unsigned retains = 1;  // None once it is destroyed.
    Result fault = SUCCESS;
    size_t pending = 0;
    std::map<int, size_t> settings;
    Ref<Stream> legacy;
    std::map<std::thread::id, Ref<Stream>> per_thread;
    std::vector<Ref<Stream>> blocking;  // Those that the legacy stream is ordered with.
};

// Something for the device to do. Without an action it only marks a point in the order.
struct Task {
    const char* kind = "";
    std::string name;
    size_t size = 0;  // Bytes, or a kernel's threads.
    // Runs under the lock, and may leave it for a while. A `Failure` is a device fault.
    std::function<void()> action;
};

// A task that has been issued.
struct Work {
    Task task;
    Ref<Context> context;
    int stream;
    size_t unmet = 0;
    std::vector<Ref<Work>> dependents;
    bool done = false;
    uint64_t finished_ns = 0;
    size_t log_position = SIZE_MAX;
};

struct Node {
    Task task;
    int stream;
    std::vector<size_t> after;
    Handle handle;
    bool enabled = true;
};

struct Graph {
    Ref<Context> context;
    std::vector<Node> nodes;
    // These two are an executable's.
    Ref<Work> last_launch;
    Handle source = 0;
};

enum CaptureMode : int { GLOBAL, THREAD_LOCAL, RELAXED };

struct Capture {
    Graph graph;
    CaptureMode mode;
    std::thread::id thread;
    std::vector<Ref<Stream>> streams;  // It began on the first. Empty once it has ended.
    bool invalid = false;
};

struct Stream {
    Ref<Context> context;
    int number;  // In order of creation; -1 for default streams.
    bool blocking;
    Ref<Work> tail;
    Ref<Capture> capture;
    std::vector<size_t> frontier;  // The captured nodes that the next one follows.
    std::vector<Handle> frontier_handles;  // As cuStreamGetCaptureInfo last gave them.
};

struct Event {
    Ref<Context> context;
    bool timed;
    // The latest record is one of these two, or neither.
    Ref<Work> record;
    Ref<Capture> capture;
    std::vector<size_t> frontier;
};

enum class Space { device, pool, pinned, managed, registered };

struct Allocation {
    Ref<Context> context;
    Space space;
    Address start;
    size_t bytes;
    bool usable = false;  // On the device's timeline, which for pools lags the host's.
    bool freed = false;   // On the host's timeline.

    bool on_device() const { return space == Space::device || space == Space::pool; }
};

struct Module {
    Ref<Context> context;
    const ptx::Module* code;
    std::string variables;
    std::map<std::string, Handle> functions;
    bool unloaded = false;
};

struct Function {
    Ref<Context> context;
    Ref<Module> module;
    const ptx::Kernel* kernel;
    size_t max_dynamic_shared;
};

// A cuBLAS handle.
struct Blas {
    Ref<Context> context;
    Handle stream = 0;
    Address workspace = 0;
    size_t workspace_bytes = 0;
    Ref<Handle> own_workspace = std::make_shared<Handle>();
};

// Laid out as CUDA_KERNEL_NODE_PARAMS begins.
struct KernelCall {
    Handle function;
    ptx::Size grid, block;
    unsigned shared;
    void **parameters, **extra;
};

struct LogEntry {
    const char* kind;
    std::string name;
    size_t size;
    int stream;
    uint64_t issued, ran;  // On one counter. `ran` is 0 until then.
};

struct Injection {
    std::string call;
    uint64_t countdown;
    Result code;
};

struct State {
    // Settings.
    uint64_t seed = 0, random = 0;
    int starved = INT32_MIN;
    bool eager = false, paused = false, logging = false, has_cublas = false;
    int devices = 1, capability = 90, version = 13000;
    size_t device_bytes = size_t(16) << 30, pinned_bytes = size_t(16) << 30;
    std::vector<Injection> injections;

    // Resources.
    std::map<Handle, Ref<Context>> contexts;
    std::map<Handle, Ref<Stream>> streams;
    std::map<Handle, Ref<Event>> events;
    std::map<Handle, Ref<Module>> modules;
    std::map<Handle, Ref<Function>> functions;
    std::map<Handle, Ref<Graph>> graphs, executables;
    std::map<Handle, Ref<Blas>> blas_handles;
    std::map<Address, Ref<Allocation>> allocations;
    std::deque<Ref<Allocation>> quarantine;
    std::vector<Ref<Capture>> captures;
    int streams_created = 0;

    // The device.
    std::vector<Ref<Work>> ready;
    size_t pending = 0;
    bool executing = false;
    uint64_t clock_ns = 0;

    // What tests read.
    std::map<std::string_view, uint64_t> calls;
    std::vector<std::string> violations;
    std::vector<LogEntry> log;
    std::vector<int> stream_priorities;
    uint64_t ticks = 0;
    ptx::Counts counts;
    size_t peak_device_bytes = 0, waiting_threads = 0;
};

// Never destroyed, since other threads may still call while the process exits.
inline State& state = *new State;
inline std::mutex& state_lock = *new std::mutex;
inline std::condition_variable_any& state_changed = *new std::condition_variable_any;

// These outlive a reset of the state.
inline bool initialized = false;
inline bool in_session = false;
inline Handle latest_handle = 0x1000, latest_handle_before_reset = 0;

struct Unlocked {
    Unlocked() { state_lock.unlock(); }
    ~Unlocked() { state_lock.lock(); }
};

inline Handle new_handle() { return latest_handle += 16; }

template <typename T>
Handle add(std::map<Handle, Ref<T>>& table, T resource) {
    return table.emplace(new_handle(), std::make_shared<T>(std::move(resource))).first->first;
}

// Also finds a resource of a faulted context, so that it can be released.
template <typename T>
Ref<T> find_to_release(const std::map<Handle, Ref<T>>& table, Handle handle) {
    auto found = table.find(handle);
    require(found != table.end(), INVALID_HANDLE, "the handle is destroyed, or never existed");
    require(found->second->context->retains, CONTEXT_IS_DESTROYED,
            "the handle outlived its context");
    return found->second;
}

inline void check_fault(const Context& context) { require(!context.fault, context.fault); }

template <typename T>
Ref<T> find(const std::map<Handle, Ref<T>>& table, Handle handle) {
    Ref<T> found = find_to_release(table, handle);
    check_fault(*found->context);
    return found;
}

// After a fault the real driver frees nothing. Here the call fails as well, but is still counted,
// so that a test can see that a program tried.
template <typename T>
void release(std::map<Handle, Ref<T>>& table, Handle handle) {
    Ref<Context> context = find_to_release(table, handle)->context;
    table.erase(handle);
    check_fault(*context);
}

// contexts.cpp
Ref<Context> current_context_even_if_faulted();
Ref<Context> current_context();
void require_current(const Ref<Context>& context);

// devices.cpp
void require_device(int device);

// queue.cpp
uint64_t next_random();
Ref<Work> issue(Task task, const Ref<Context>& context, int stream,
                const std::vector<Ref<Work>>& after);
Ref<Work> append(Stream& stream, Task task, std::vector<Ref<Work>> after = {});
Ref<Work> submit(Stream& stream, Task task);
void run_until(const std::function<bool()>& finished);
void run_a_little();
void synchronize(Ref<Work> work);
void drain(const Ref<Context>& context);

// streams.cpp
Ref<Stream> find_stream(Handle handle);
Ref<Stream> stream_to_issue_on(Handle handle);

// capture.cpp
[[noreturn]] void break_capture(Capture& capture, Result code, const char* violation);
void require_valid(const Capture& capture);
void refuse_unsafe_call();
void refuse_legacy_stream(const Context& context);
void capture_task(Stream& stream, Task task);
void capture_wait(const Ref<Stream>& stream, const Event& event);
void abandon_capture(Ref<Capture> capture);

// pages.cpp
void allow_device_memory(bool allowed);
bool is_pageable(Address address);
void map_pages(Allocation& allocation);
void open_pages(Allocation& allocation);
void retire_pages(const Ref<Allocation>& allocation);
void unmap_pages(const Allocation& allocation);
void explain_host_crashes();
Ref<Allocation> allocation_near(Address address);

// memory.cpp
size_t bytes_in_use(bool on_device, int device = -1);

// launch.cpp
Task kernel_task(const KernelCall& call);

// control.cpp
void apply_environment();
void note_violation(const std::string& text);
