// Works out each sample's recipe, one thread a sample. It follows recipe.rs.

#include "geometry.cuh"
#include "stage.cuh"

namespace {

enum Kind : u32 {
    RESIZE,
    RESIZE_SHORTER,
    RESIZED_CROP,
    CENTER_CROP,
    RANDOM_CROP,
    CROP_AT,
    PAD,
    FLIP,
    COLOR,
    SOLARIZE,
    BLUR,
};

DEVICE void trace(Axis (&axes)[2], const StageArgs& stage, u32 sample, Draws draws) {
    i64 rows = axes[0].size, columns = axes[1].size;
    Window window = {{0, 0}, {rows, columns}};
    if (stage.kind == RESIZED_CROP) {
        Interval area = {stage.amounts[0].low, stage.amounts[0].high};
        window = draw_window(rows, columns, area, {stage.amounts[1].low, stage.amounts[1].high}, draws);
    }
#pragma unroll
    for (int index = 0; index < 2; index++) {
        Axis& axis = axes[index];
        i64 size = stage.numbers[index], spare = axis.size - size;
        if (stage.kind == RESIZE || stage.kind == RESIZED_CROP) {
            crop(axis, window.offset[index], window.length[index]);
            Span clip = span(axis);
            axis.clip[0] = clip.low;
            axis.clip[1] = clip.high;
            resize(axis, size);
        } else if (stage.kind == RESIZE_SHORTER) {
            i64 shorter = max(min(rows, columns), 1ll);
            resize(axis, min(max(axis.size, 1ll) * stage.numbers[0] / shorter, MAX_EXTENT));
        } else if (stage.kind == CENTER_CROP) {
            crop(axis, spare < 0 ? spare / 2 : (spare + spare / 2 % 2) / 2, size);
        } else if (stage.kind == RANDOM_CROP) {
            u32 places = u32(spare < 0 ? -spare : spare) + 1;
            crop(axis, i64(draws.below(1 + index, places)) + min(spare, 0ll), size);
        } else if (stage.kind == CROP_AT) {
            f32 at = amount(stage.amounts[index], sample, draws, 1 + index);
            crop(axis, at == at ? i64(floorf(fminf(fmaxf(at, -2e9f), 2e9f))) : 0, size);
        } else if (stage.kind == PAD) {
            crop(axis, -size, min(axis.size + size + stage.numbers[2 + index], MAX_EXTENT));
        } else if (size) {
            flip(axis);
        }
        if (stage.is_nearest) axis.start += axis.scale < 0.0 ? -1e-7 : 1e-7;
    }
}

DEVICE Tone mix(f32 brightness, f32 contrast, f32 saturation, f32 hue) {
    const f32 luma[3] = {0.299f, 0.587f, 0.114f};
    const f32 quarter_turn[3][3] = {{-0.168622f, -0.329805f, 0.498427f},
                                    {0.327963f, -0.034611f, -0.293352f},
                                    {-1.246461f, 1.043229f, 0.203232f}};
    f32 sine = sinpif(hue / 180.0f), cosine = cospif(hue / 180.0f);
    Tone tone = {};
#pragma unroll
    for (int to = 0; to < 3; to++) {
#pragma unroll
        for (int from = 0; from < 3; from++) {
            f32 turned = cosine * (f32(from == to) - luma[from]) + sine * quarter_turn[to][from];
            tone.mix[to].at[from] = brightness * contrast * (luma[from] + saturation * turned);
        }
        tone.mix[to].at[3] = brightness * 128.0f * (1.0f - contrast);
    }
    return tone;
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

}  // namespace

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
    Axis axes[2] = {whole_axis(rows), whole_axis(columns)};
    int tone_count = 0, sharp_tones = 0, radius = 0;
    f32 sigma = 0.0f;
    u64 key = args.keys ? args.keys[sample] : 0;
    for (u32 index = 0; index < args.stage_count; index++) {
        const StageArgs& stage = args.stages[index];
        Draws draws = {key, stage.salt};
        if (!applies(stage, sample, draws)) continue;
        auto value = [&](int which) { return amount(stage.amounts[which], sample, draws, 1 + which); };
        if (stage.kind <= FLIP) {
            trace(axes, stage, sample, draws);
        } else if (stage.kind == COLOR) {
            recipe.tones[tone_count++] = mix(value(0), value(1), value(2), value(3));
        } else if (stage.kind == SOLARIZE) {
            recipe.tones[tone_count++] = {{}, value(0), 1};
        } else if (stage.kind == BLUR) {
            sigma = value(0);
            radius = sigma > 0.0f ? stage.numbers[0] : 0;
            sharp_tones = tone_count;
        }
    }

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
