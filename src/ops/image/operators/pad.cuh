// See pad.rs.
#pragma once

#include "../device/stage.cuh"

struct stage_pad {
    // The numbers are the border before each axis, and then the border after it or else its size.
    static DEVICE void prepare(Draft& draft, Drawn drawn) {
        bool is_border = drawn.args.amounts[0].low != 0.0f;
#pragma unroll
        for (int index = 0; index < 2; index++) {
            Axis& axis = draft.axes[index];
            i64 before = drawn.number(index), after = drawn.number(2 + index);
            crop(axis, -before, is_border ? min(before + axis.size + after, MAX_EXTENT) : after);
        }
    }
};
