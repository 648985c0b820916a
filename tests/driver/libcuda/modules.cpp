// Modules and their functions.

#include <cstdio>

#include "call.h"

constexpr int max_dynamic_shared_attribute = 8;

// The newest PTX that a driver for this version of CUDA reads.
static int newest_ptx(int cuda_version) {
    int major = cuda_version / 1000, minor = cuda_version % 1000 / 10;
    // CUDA 12.6 brought no new PTX, so from there the minor numbers differ by one.
    return 10 * (major - 4) + minor - (major == 12 && minor >= 6);
}

// Tests load the same few texts thousands of times.
static const ptx::Module& parsed(const std::string& text) {
    static auto& known = *new std::map<std::string, ptx::Module>;
    auto found = known.find(text);
    try {
        return (found != known.end() ? found : known.emplace(text, ptx::parse(text)).first)->second;
    } catch (const ptx::Refusal& refusal) {
        bool is_malformed = refusal.kind == ptx::Refusal::malformed;
        throw Failure{is_malformed ? INVALID_PTX : NOT_SUPPORTED, refusal.message};
    }
}

static Handle load_module(const char* text) {
    Ref<Context> context = current_context();
    require(text, INVALID_VALUE, "a null image");
    require(strstr(text, ".version"), INVALID_IMAGE);
    // Nothing promises that loading is safe beside a capture: it allocates, and may wait.
    refuse_unsafe_call();
    const ptx::Module& code = parsed(text);
    require(code.version <= newest_ptx(state.version), UNSUPPORTED_PTX_VERSION);
    require(code.target_is_exact ? code.target == state.capability : code.target <= state.capability,
            INVALID_PTX);
    return add(state.modules, Module{context, &code, code.variables});
}

static Function find_function(const Ref<Module>& module, const std::string& name) {
    auto found = module->code->kernels.find(name);
    require(found != module->code->kernels.end(), NOT_FOUND);
    size_t allowance = 48 * 1024, used = std::min(allowance, found->second.static_shared);
    return {module->context, module, &found->second, allowance - used};
}

static int resident_blocks(Handle function, int threads) {
    return size_t(threads) > find(state.functions, function)->kernel->max_threads
               ? 0
               : std::min(32, 2048 / std::max(threads, 1));
}

static void suggest_launch(int* blocks, int* threads, Handle function, int limit) {
    out(threads) =
        std::min<int>(find(state.functions, function)->kernel->max_threads, limit ? limit : 1024);
    out(blocks) = 4 * resident_blocks(function, *threads);
}

ENTRY(cuModuleLoadData, (Handle* module, const char* ptx), { out(module) = load_module(ptx); })
ENTRY(cuModuleLoadDataEx, (Handle* module, const char* ptx, unsigned, void*, void*),
      { out(module) = load_module(ptx); })
ENTRY(cuModuleGetGlobal_v2, (Address*, size_t*, Handle, const char*), { not_modelled(); })

ENTRY(cuModuleLoad, (Handle* module, const char* path), {
    FILE* file = fopen(path, "rb");
    require(file, FILE_NOT_FOUND);
    std::string ptx;
    for (int byte; (byte = getc(file)) != EOF;) ptx += byte;
    fclose(file);
    out(module) = load_module(ptx.c_str());
})

ENTRY(cuModuleUnload, (Handle handle), {
    Ref<Module> module = find_to_release(state.modules, handle);
    require(module->context == current_context_even_if_faulted(), INVALID_HANDLE,
            "the module is of another context");
    refuse_unsafe_call();
    drain(module->context);
    module->unloaded = true;
    for (auto& [name, function] : module->functions) state.functions.erase(function);
    release(state.modules, handle);
})

ENTRY(cuModuleGetFunction, (Handle* function, Handle handle, const char* name), {
    Ref<Module> module = find(state.modules, handle);
    Handle& known = module->functions[name];
    if (!known) known = add(state.functions, find_function(module, name));
    out(function) = known;
})

ENTRY(cuFuncGetAttribute, (int* value, int attribute, Handle handle), {
    Ref<Function> function = find(state.functions, handle);
    switch (attribute) {
        case 0: out(value) = function->kernel->max_threads; break;
        case 1: out(value) = function->kernel->static_shared; break;
        case 4: out(value) = 32; break;  // Registers.
        case 5: out(value) = function->module->code->target; break;
        case 6: out(value) = state.capability; break;
        case max_dynamic_shared_attribute: out(value) = function->max_dynamic_shared; break;
        default: out(value) = 0;
    }
})

ENTRY(cuFuncSetAttribute, (Handle handle, int attribute, int value), {
    Ref<Function> function = find(state.functions, handle);
    require(attribute >= max_dynamic_shared_attribute, INVALID_VALUE, "the attribute is read-only");
    if (attribute != max_dynamic_shared_attribute) return;
    require(value >= 0 && function->kernel->static_shared + value <= max_shared_bytes,
            INVALID_VALUE);
    function->max_dynamic_shared = value;
})

ENTRY(cuFuncSetCacheConfig, (Handle handle, int), { find(state.functions, handle); })

ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor,
      (int* blocks, Handle function, int threads, size_t),
      { out(blocks) = resident_blocks(function, threads); })
ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
      (int* blocks, Handle function, int threads, size_t, unsigned),
      { out(blocks) = resident_blocks(function, threads); })
ENTRY(cuOccupancyMaxPotentialBlockSize,
      (int* blocks, int* threads, Handle function, void*, size_t, int limit),
      { suggest_launch(blocks, threads, function, limit); })
ENTRY(cuOccupancyMaxPotentialBlockSizeWithFlags,
      (int* blocks, int* threads, Handle function, void*, size_t, int limit, unsigned),
      { suggest_launch(blocks, threads, function, limit); })
