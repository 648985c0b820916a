#include "report.h"

#include <cstdio>

#include "state.h"

static std::string json_string(std::string_view text) {
    std::string json = "\"";
    for (unsigned char byte : text) {
        char escaped[8] = {char(byte)};
        if (byte < ' ' || byte == '"' || byte == '\\')
            snprintf(escaped, sizeof escaped, "\\u%04x", byte);
        json += escaped;
    }
    return json + '"';
}

// A list or object that is being written.
struct Json {
    std::string items;

    Json& item(const std::string& json) {
        items += items.empty() ? json : "," + json;
        return *this;
    }
    Json& field(std::string_view name, const std::string& json) {
        return item(json_string(name) + ":" + json);
    }
    Json& field(std::string_view name, int64_t number) {
        return field(name, std::to_string(number));
    }
    std::string list() const { return "[" + items + "]"; }
    std::string object() const { return "{" + items + "}"; }
};

std::string report() {
    Json calls, live, violations, log, priorities;
    for (int priority : state.stream_priorities) priorities.item(std::to_string(priority));
    for (auto& [name, count] : state.calls) calls.field(name, count);
    for (auto& text : state.violations) violations.item(json_string(text));
    for (auto& entry : state.log) {
        log.item(Json()
                     .field("kind", json_string(entry.kind))
                     .field("name", json_string(entry.name))
                     .field("size", entry.size)
                     .field("stream", entry.stream < 0 ? "null" : std::to_string(entry.stream))
                     .field("issued", entry.issued)
                     .field("ran", entry.ran ? std::to_string(entry.ran) : "null")
                     .object());
    }
    size_t retains = 0;
    for (auto& [handle, context] : state.contexts) retains += context->retains;
    live.field("device_bytes", bytes_in_use(true))
        .field("pinned_bytes", bytes_in_use(false))
        .field("streams", state.streams.size())
        .field("events", state.events.size())
        .field("modules", state.modules.size())
        .field("graphs", state.graphs.size() + state.executables.size())
        .field("cublas_handles", state.blas_handles.size())
        .field("captures", state.captures.size())
        .field("context_retains", retains);
    return Json()
        .field("calls", calls.object())
        .field("live", live.object())
        .field("peak_device_bytes", state.peak_device_bytes)
        .field("instructions", state.counts.instructions)
        .field("warp_instructions", state.counts.warp_instructions)
        .field("waiting_threads", state.waiting_threads)
        .field("violations", violations.list())
        .field("stream_priorities", priorities.list())
        .field("log", log.list())
        .object();
}
