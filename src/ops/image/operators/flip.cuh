// See flip.rs.
#pragma once

#include "../device/stage.cuh"

struct stage_flip {
    static DEVICE void prepare(Draft& draft, Drawn drawn) {
        if (drawn.number(0)) flip(draft.axes[0]);
        if (drawn.number(1)) flip(draft.axes[1]);
    }
};
