// See solarize.rs.
#pragma once

#include "../device/stage.cuh"

struct stage_solarize {
    static DEVICE void prepare(Draft& draft, Drawn drawn) {
        draft.add_tone(drawn).numbers[0].at[0] = drawn.value(0);
    }

    template <int COLOURS>
    static DEVICE void apply(const Tone& tone, f32* pixel) {
#pragma unroll
        for (int colour = 0; colour < COLOURS; colour++) {
            if (pixel[colour] >= tone.numbers[0].at[0]) pixel[colour] = 255.0f - pixel[colour];
        }
    }
};
