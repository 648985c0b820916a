// Streams, and host functions on them.

#include "call.h"

constexpr Handle legacy_stream = 1, per_thread_stream = 2;

static Ref<Stream> resolve_stream(Handle handle) {
    if (handle > per_thread_stream) return find(state.streams, handle);
    Ref<Context> context = current_context();
    if (handle <= legacy_stream) return context->legacy;
    Ref<Stream>& own = context->per_thread[std::this_thread::get_id()];
    if (!own)
        context->blocking.push_back(own = std::make_shared<Stream>(Stream{context, -1, true}));
    return own;
}

Ref<Stream> find_stream(Handle handle) {
    Ref<Stream> stream = resolve_stream(handle);
    if (handle <= legacy_stream) refuse_legacy_stream(*stream->context);
    return stream;
}

Ref<Stream> stream_to_issue_on(Handle handle) {
    Ref<Stream> stream = find_stream(handle);
    require_current(stream->context);
    return stream;
}

static void create_stream(Handle* handle, unsigned flags, int priority) {
    require(flags <= 1, INVALID_VALUE, "unknown flags");
    Ref<Context> context = current_context();
    out(handle) = add(state.streams, Stream{context, state.streams_created++, flags == 0});
    state.stream_priorities.push_back(priority);
    if (flags == 0) context->blocking.push_back(state.streams[*handle]);
}

// What the host must see finished before the stream counts as idle.
static Ref<Work> end_of(Handle handle) {
    Ref<Stream> stream = find_stream(handle);
    if (stream->capture)
        break_capture(*stream->capture, STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
    refuse_unsafe_call();
    return handle <= legacy_stream ? append(*stream, {}) : stream->tail;
}

ENTRY(cuStreamCreate, (Handle* handle, unsigned flags), { create_stream(handle, flags, 0); })
ENTRY(cuStreamCreateWithPriority, (Handle* handle, unsigned flags, int priority),
      { create_stream(handle, flags, priority); })
ENTRY(cuStreamGetCtx, (Handle handle, Handle* context),
      { out(context) = resolve_stream(handle)->context->handle; })
ENTRY(cuStreamSynchronize, (Handle handle), { synchronize(end_of(handle)); })

ENTRY(cuStreamGetFlags, (Handle handle, unsigned* flags),
      { out(flags) = !resolve_stream(handle)->blocking && handle > legacy_stream; })

// Its pending work still runs.
ENTRY(cuStreamDestroy_v2, (Handle handle), {
    if (Ref<Capture> capture = find_to_release(state.streams, handle)->capture) {
        if (!capture->graph.context->fault)
            note_violation("cuStreamDestroy: the stream is capturing");
        abandon_capture(capture);
    }
    release(state.streams, handle);
})

ENTRY(cuStreamQuery, (Handle handle), {
    Ref<Work> end = end_of(handle);
    if (!end) return;
    if (!end->done) run_a_little();
    check_fault(*end->context);
    require(end->done, NOT_READY);
})

ENTRY(cuStreamIsCapturing, (Handle handle, int* status), {
    Ref<Stream> stream = resolve_stream(handle);
    for (const Ref<Stream>& other : stream->context->blocking) {
        require(handle > legacy_stream || !other->capture, STREAM_CAPTURE_IMPLICIT);
    }
    out(status) = !stream->capture ? 0 : stream->capture->invalid ? 2 : 1;
})

ENTRY(cuLaunchHostFunc, (Handle handle, void (*function)(void*), void* data), {
    auto run = [=] {
        Unlocked unlocked;
        allow_device_memory(false);
        in_host_function = true;
        function(data);
        in_host_function = false;
    };
    submit(*stream_to_issue_on(handle), {"host_function", "", 0, run});
})
