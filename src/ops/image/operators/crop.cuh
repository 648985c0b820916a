// See crop.rs.
#pragma once

#include "../device/stage.cuh"

struct stage_crop {
    enum Placement { CENTER, RANDOM, AT };

    static DEVICE void prepare(Draft& draft, Drawn drawn) {
#pragma unroll
        for (int index = 0; index < 2; index++) {
            i64 size = drawn.number(index), spare = draft.axes[index].size - size, offset;
            if (drawn.number(2) == CENTER) {
                offset = spare < 0 ? spare / 2 : (spare + spare / 2 % 2) / 2;
            } else if (drawn.number(2) == RANDOM) {
                u32 places = u32(spare < 0 ? -spare : spare) + 1;
                offset = i64(drawn.draws.below(1 + index, places)) + min(spare, 0ll);
            } else {
                f32 at = drawn.value(index);
                offset = at == at ? i64(floorf(fminf(fmaxf(at, -2e9f), 2e9f))) : 0;
            }
            crop(draft.axes[index], offset, size);
        }
    }
};
