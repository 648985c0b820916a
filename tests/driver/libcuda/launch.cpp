// Checks a launch, copies its parameters as the call returns, and has its PTX executed.

#include "call.h"

static std::string copy_parameters(const ptx::Kernel& kernel, void** given) {
    require(given || kernel.parameters.empty(), INVALID_VALUE,
            "the kernel's parameters are missing");
    std::string copied;
    for (const ptx::Parameter& parameter : kernel.parameters) {
        require(*given, INVALID_VALUE, "a parameter is missing");
        copied.resize(parameter.offset);
        copied.append(static_cast<const char*>(*given++), parameter.bytes);
    }
    return copied;
}

static std::vector<ptx::Range> reachable_memory() {
    std::vector<ptx::Range> ranges;
    for (auto& [address, allocation] : state.allocations) {
        if (allocation->usable) ranges.push_back({address, allocation->bytes});
    }
    return ranges;
}

static std::string describe_address(Address address) {
    Ref<Allocation> near = allocation_near(address);
    if (!near) return is_pageable(address) ? "pageable host memory" : "unmapped memory";
    const char* which = near->usable ? "an" : near->freed ? "a freed" : "a future";
    return "at offset " + std::to_string(int64_t(address - near->start)) + " of " + which +
           " allocation of " + std::to_string(near->bytes) + " bytes";
}

static Failure device_fault(const ptx::Kernel& kernel, const ptx::Fault& fault) {
    static const std::map<int, Result> codes = {{ptx::Fault::illegal_address, ILLEGAL_ADDRESS},
                                                {ptx::Fault::misaligned, MISALIGNED_ADDRESS},
                                                {ptx::Fault::trap, LAUNCH_FAILED},
                                                {ptx::Fault::deadlock, LAUNCH_TIMEOUT}};
    std::string text = "kernel " + kernel.name + " " + fault.what;
    if (fault.address) text += " " + describe_address(*fault.address);
    return {codes.at(fault.kind), text + "; at " + fault.place};
}

static bool within(ptx::Size size, ptx::Size limit) {
    return size[0] - 1 < limit[0] && size[1] - 1 < limit[1] && size[2] - 1 < limit[2];
}

static size_t volume(ptx::Size size) { return size_t(size[0]) * size[1] * size[2]; }

Task kernel_task(const KernelCall& call) {
    Ref<Function> function = find(state.functions, call.function);
    require_current(function->context);
    if (call.extra) not_modelled();
    const ptx::Kernel& kernel = *function->kernel;
    require(within(call.grid, {INT32_MAX, 65535, 65535}), INVALID_VALUE,
            "the grid is empty or too large");
    require(within(call.block, {1024, 1024, 64}) && volume(call.block) <= 1024, INVALID_VALUE,
            "the block is empty or too large");
    require(volume(call.block) <= kernel.max_threads, INVALID_VALUE,
            "the block exceeds the kernel's launch bounds");
    require(call.shared <= function->max_dynamic_shared, INVALID_VALUE,
            "too much dynamic shared memory");
    auto run = [=, &kernel, parameters = copy_parameters(kernel, call.parameters)]() mutable {
        Module& module = *function->module;
        require(!module.unloaded, LAUNCH_FAILED, "a graph ran a kernel of an unloaded module");
        ptx::Launch launch{kernel,     call.grid,        call.block,         call.shared,
                           parameters, module.variables, reachable_memory(), next_random()};
        ptx::Counts counts;
        try {
            Unlocked unlocked;
            counts = ptx::run(launch);
        } catch (const ptx::Fault& fault) {
            throw device_fault(kernel, fault);
        }
        state.counts.instructions += counts.instructions;
        state.counts.warp_instructions += counts.warp_instructions;
    };
    return {"kernel", kernel.name, volume(call.grid) * volume(call.block), run};
}

ENTRY(cuLaunchKernel,
      (Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
       unsigned z, unsigned shared, Handle handle, void** parameters, void** extra),
      {
          Ref<Stream> stream = stream_to_issue_on(handle);
          KernelCall call{function, {grid_x, grid_y, grid_z}, {x, y, z}, shared, parameters, extra};
          submit(*stream, kernel_task(call));
      })

ENTRY(cuLaunchCooperativeKernel, (), { not_modelled(); })
