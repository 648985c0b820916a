// See color_jitter.rs.
#pragma once

#include "../device/stage.cuh"

struct stage_color_jitter {
    static DEVICE void prepare(Draft& draft, Drawn drawn) {
        const f32 luma[3] = {0.299f, 0.587f, 0.114f};
        const f32 quarter_turn[3][3] = {{-0.168622f, -0.329805f, 0.498427f},
                                        {0.327963f, -0.034611f, -0.293352f},
                                        {-1.246461f, 1.043229f, 0.203232f}};
        f32 brightness = drawn.value(0), contrast = drawn.value(1), saturation = drawn.value(2);
        f32 half_turns = drawn.value(3) / 180.0f, sine = sinpif(half_turns), cosine = cospif(half_turns);
        Tone& tone = draft.add_tone(drawn);
#pragma unroll
        for (int to = 0; to < 3; to++) {
#pragma unroll
            for (int from = 0; from < 3; from++) {
                f32 turned = cosine * (f32(from == to) - luma[from]) + sine * quarter_turn[to][from];
                tone.numbers[to].at[from] = brightness * contrast * (luma[from] + saturation * turned);
            }
            tone.numbers[to].at[3] = brightness * 128.0f * (1.0f - contrast);
        }
    }

    template <int COLOURS>
    static DEVICE void apply(const Tone& tone, f32* pixel) {
        f32 r = pixel[0], g = pixel[COLOURS / 2], b = pixel[COLOURS - 1];
#pragma unroll
        for (int colour = 0; colour < COLOURS; colour++) {
            Pack<f32, 4> to = tone.numbers[colour];
            pixel[colour] = level((to.at[0] * r + to.at[1] * g) + (to.at[2] * b + to.at[3]));
        }
    }
};
