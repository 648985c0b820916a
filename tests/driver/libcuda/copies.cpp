// Copies and fills. Those on pinned memory touch it only when the device gets to them.

#include "call.h"

enum class Side { host, device, either };

struct Span {
    Address address;
    Ref<Allocation> allocation;  // None for pageable memory.

    bool on_device() const { return allocation && allocation->on_device(); }

    char* at_run_time() const {
        require(!allocation || allocation->usable, ILLEGAL_ADDRESS,
                "a copy or fill ran on memory that was freed, or not yet allocated");
        return reinterpret_cast<char*>(address);
    }
};

static Span checked_span(Address address, size_t bytes, Side side) {
    Span span{address, allocation_near(address)};
    require(address, INVALID_VALUE, "a null address");
    if (const Ref<Allocation>& found = span.allocation) {
        size_t offset = address - found->start;
        require(!found->freed, INVALID_VALUE, "the memory is freed");
        require(offset < found->bytes && bytes <= found->bytes - offset, INVALID_VALUE,
                "the bytes are not all inside one allocation");
    }
    require(side != Side::host || !span.on_device(), INVALID_VALUE,
            "a device address for the host's side");
    require(side != Side::device || span.allocation, INVALID_VALUE,
            "a pageable address for the device's side");
    return span;
}

// Without a stream, the call is the synchronous form.
static void copy(Address to_address, Side to_side, Address from_address, Side from_side,
                 size_t bytes, const Handle* handle) {
    if (!handle) refuse_unsafe_call();
    Ref<Stream> stream = stream_to_issue_on(handle ? *handle : 0);
    if (bytes == 0) return;
    Span to = checked_span(to_address, bytes, to_side),
         from = checked_span(from_address, bytes, from_side);
    require(to_address - from_address >= bytes && from_address - to_address >= bytes, INVALID_VALUE,
            "the source and the destination overlap");
    const char* kind = to.on_device() == from.on_device() ? "copy"
                       : to.on_device()                   ? "upload"
                                                          : "download";
    Task task{kind, to.allocation && from.allocation ? "" : "pageable", bytes,
              [=] { memcpy(to.at_run_time(), from.at_run_time(), bytes); }};

    // A pageable source is staged before the call returns, but arrives late all the same.
    bool staged = !from.allocation && to.on_device() && !stream->capture;
    if (staged) {
        if (!handle) synchronize(append(*stream, {}));
        auto staging = std::make_shared<std::string>(from.at_run_time(), bytes);
        task.action = [=] { memcpy(to.at_run_time(), staging->data(), bytes); };
    }
    Ref<Work> work = submit(*stream, std::move(task));
    bool host_to_host = !to.on_device() && !from.on_device();
    bool touches_host = !to.on_device() || !from.on_device();
    if (!to.allocation || host_to_host || (!handle && touches_host && !staged)) synchronize(work);
}

template <typename T>
static void fill(Address address, T value, size_t count, const Handle* handle) {
    if (!handle) refuse_unsafe_call();
    Ref<Stream> stream = stream_to_issue_on(handle ? *handle : 0);
    if (count == 0) return;
    require(address % sizeof(T) == 0 && count <= SIZE_MAX / sizeof(T), INVALID_VALUE,
            "misaligned, or too long");
    Span span = checked_span(address, count * sizeof(T), Side::device);
    Ref<Work> work = submit(
        *stream, {"fill", "", count * sizeof(T),
                  [=] { std::fill_n(reinterpret_cast<T*>(span.at_run_time()), count, value); }});
    if (!handle && !span.on_device()) synchronize(work);
}

#define COPY(name, suffix, to_side, from_side)                                          \
    ENTRY(name##suffix, (Address to, Address from, size_t bytes),                       \
          { copy(to, Side::to_side, from, Side::from_side, bytes, nullptr); })          \
    ENTRY(name##Async##suffix, (Address to, Address from, size_t bytes, Handle stream), \
          { copy(to, Side::to_side, from, Side::from_side, bytes, &stream); })
COPY(cuMemcpy, , either, either)
COPY(cuMemcpyHtoD, _v2, device, host)
COPY(cuMemcpyDtoH, _v2, host, device)
COPY(cuMemcpyDtoD, _v2, device, device)

static void require_memory_of(Handle context, Address address, size_t bytes) {
    require(checked_span(address, bytes, Side::device).allocation->context->handle == context,
            INVALID_VALUE, "the memory is not of the context that is given for it");
}

ENTRY(cuMemcpyPeerAsync,
      (Address to, Handle to_context, Address from, Handle from_context, size_t bytes,
       Handle stream),
      {
          require_memory_of(to_context, to, bytes);
          require_memory_of(from_context, from, bytes);
          copy(to, Side::device, from, Side::device, bytes, &stream);
      })

#define FILL(name, T)                                                                           \
    ENTRY(name##_v2, (Address to, T value, size_t count), { fill(to, value, count, nullptr); }) \
    ENTRY(name##Async, (Address to, T value, size_t count, Handle stream),                      \
          { fill(to, value, count, &stream); })
FILL(cuMemsetD8, uint8_t)
FILL(cuMemsetD16, uint16_t)
FILL(cuMemsetD32, uint32_t)
