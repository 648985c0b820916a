// See normalize.rs.
#pragma once

#include "../device/stage.cuh"

// store.cuh does the work.
struct stage_normalize {
    static DEVICE void prepare(Draft&, Drawn) {}
};
