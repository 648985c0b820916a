// Works out each sample's recipe, one thread a sample. It follows cpu/prepare.rs.

#include "../../../generated/image_stages.cuh"

DEVICE void add_stage(Draft& draft, Drawn drawn) {
#define CASE(NUMBER, STAGE) \
    case NUMBER: STAGE::prepare(draft, drawn); break;
    switch (drawn.args.kernel) { IMAGE_STAGES(CASE) }
    if (drawn.args.is_nearest) {
#pragma unroll
        for (Axis& axis : draft.axes) axis.start += axis.scale < 0.0 ? -1e-7 : 1e-7;
    }
}

DEVICE void gaussian(f32* taps, f32 sigma, int radius) {
    f32 sum = 0.0f;
    for (int distance = 0; distance <= radius; distance++) {
        f32 sigmas = f32(distance) / fmaxf(sigma, 1e-3f);
        taps[distance] = expf(-0.5f * sigmas * sigmas);
        sum += distance ? 2.0f * taps[distance] : 1.0f;
    }
    for (int distance = 0; distance <= radius; distance++) taps[distance] /= sum;
}

struct PrepareArgs {
    const u8* input;
    u64 input_bytes;
    u8* output;
    const u64* keys;
    Recipe* recipes;
    u32 samples;
    u32 input_size[2], input_channels, input_is_ragged;
    u32 output_size[2], output_pixel_bytes, output_is_ragged;
    u32 keeps_grid, fill, stage_count;
    StageArgs stages[MAX_STAGES];
};

// The view that a sample reads. It is empty where a damaged table has no sound one.
DEVICE View choose_view(const PrepareArgs& args, const Entry* entry, const Axis (&axes)[2]) {
    View best = {0, {0, 0}, {0.0, 0.0}, {1.0, 1.0}};
    f64 finest = infinity();
    u64 bound = u64(args.input_size[0]) * args.input_size[1];
    bool takes_first = args.output_is_ragged && args.keeps_grid;
    u64 count = entry ? min(entry->view_count, u64(takes_first ? 1 : VIEWS)) : 0;
    for (u64 index = 0; index < count; index++) {
        View view = entry->views[index];
        u64 area = u64(view.size[0]) * view.size[1];
        if (area == 0 || area > bound || view.offset > args.input_bytes) break;
        if (area * args.input_channels > args.input_bytes - view.offset) break;
        f64 coarse = coarseness(view, axes);
        if (index == 0 || coarse < finest) {
            best = view;
            finest = coarse;
        }
    }
    return best;
}

KERNEL __launch_bounds__(32) image_prepare(const PrepareArgs args) {
    u32 sample = blockIdx.x * blockDim.x + threadIdx.x;
    u64 slot = u64(args.output_size[0]) * args.output_size[1] * args.output_pixel_bytes, table = 0;
    if (args.output_is_ragged) {
        slot = (slot + 15) / 16 * 16;
        table = sizeof(Header) + args.samples * sizeof(Entry);
        Header header = {table + args.samples * slot, args.samples, args.output_pixel_bytes};
        if (sample == 0) *reinterpret_cast<Header*>(args.output) = header;
    }
    if (sample >= args.samples) return;

    u32 rows = args.input_size[0], columns = args.input_size[1];
    const Entry* entry = nullptr;
    if (args.input_is_ragged) {
        if (sample < reinterpret_cast<const Header*>(args.input)->samples) {
            entry = reinterpret_cast<const Entry*>(args.input + sizeof(Header)) + sample;
        }
        rows = entry ? entry->size[0] : 0;
        columns = entry ? entry->size[1] : 0;
    }

    Recipe& recipe = args.recipes[sample];
    Draft draft = {{whole_axis(rows), whole_axis(columns)}, recipe.tones};
    u64 key = args.keys ? args.keys[sample] : 0;
    for (u32 index = 0; index < args.stage_count; index++) {
        const StageArgs& stage = args.stages[index];
        Draws draws = {key, stage.salt};
        if (applies(stage, sample, draws)) add_stage(draft, {stage, sample, draws});
    }
    auto& [axes, tones, tone_count, sharp_tones, radius, sigma] = draft;

    u64 offset = u64(sample) * rows * columns * args.input_channels;
    View from = {offset, {rows, columns}, {0.0, 0.0}, {1.0, 1.0}};
    if (args.input_is_ragged) from = choose_view(args, entry, axes);
    View made = from;
    i64 size[2] = {axes[0].size, axes[1].size};
#pragma unroll
    for (int index = 0; index < 2; index++) {
        Axis& axis = axes[index];
        if (args.output_is_ragged && args.keeps_grid) {
            bool is_mirrored = axis.scale < 0.0;
            axis = whole_axis(from.size[index]);
            if (is_mirrored) {
                flip(axis);
                made.origin[index] = f64(size[index]) - span(from, index).high;
            }
        } else {
            i64 stored =
                fit(size[index], args.output_size[index], size[1 - index], args.output_size[1 - index]);
            made.size[index] = u32(stored);
            made.origin[index] = 0.0;
            made.step[index] = f64(size[index]) / f64(max(stored, 1ll));
            resize(axis, stored);
            move_within(axis, from, index);
        }
        if (from.size[0] == 0 || from.size[1] == 0) axis.shown[0] = axis.shown[1] = 0;
        recipe.axes[index] = axis;
        recipe.narrowing[index] = 1.0f / f32(spread(axis));
        if (radius) gaussian(recipe.taps[index], sigma / f32(made.step[index]), radius);
    }
    made.offset = table + sample * slot;
    recipe.from = args.input + from.offset;
    recipe.to = args.output + made.offset;
    recipe.from_width = from.size[1];
    recipe.fill = args.fill;
    recipe.tone_count = tone_count;
    recipe.sharp_tones = radius ? sharp_tones : tone_count;
    recipe.radius = radius;
    if (args.output_is_ragged) {
        Entry& listed = reinterpret_cast<Entry*>(args.output + sizeof(Header))[sample];
        listed.size[0] = u32(size[0]);
        listed.size[1] = u32(size[1]);
        listed.view_count = 1;
        listed.views[0] = made;
    }
}
