// See gaussian_blur.rs.
#pragma once

#include "../device/stage.cuh"

struct stage_gaussian_blur {
    static DEVICE void prepare(Draft& draft, Drawn drawn) {
        draft.sigma = drawn.value(0);
        draft.radius = draft.sigma > 0.0f ? drawn.number(0) : 0;
        draft.sharp_tones = draft.tone_count;
    }
};
