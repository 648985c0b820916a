// Where each output pixel comes from. It follows geometry.rs.
#pragma once

#include "recipe.cuh"

constexpr i64 MAX_EXTENT = 1 << 30;

DEVICE i64 clamp(i64 value, i64 low, i64 high) {
    return value < low ? low : value > high ? high : value;
}

DEVICE Axis whole_axis(u32 side) {
    i64 size = clamp(side, 0, MAX_EXTENT);
    return {size, 0.0, 1.0, {0, size}, {0.0, f64(size)}};
}

DEVICE void crop(Axis& axis, i64 offset, i64 size) {
    axis.start += axis.scale * f64(offset);
    axis.shown[0] = clamp(axis.shown[0] - offset, 0, size);
    axis.shown[1] = clamp(axis.shown[1] - offset, 0, size);
    axis.size = size;
}

DEVICE void resize(Axis& axis, i64 size) {
    i64 old = max(axis.size, 1ll);
    axis.scale *= f64(old) / f64(max(size, 1ll));
    axis.shown[0] = (axis.shown[0] * size + old / 2) / old;
    axis.shown[1] = (axis.shown[1] * size + old / 2) / old;
    axis.size = size;
}

DEVICE void flip(Axis& axis) {
    axis.start += axis.scale * f64(axis.size);
    axis.scale = -axis.scale;
    i64 first = axis.size - axis.shown[1];
    axis.shown[1] = axis.size - axis.shown[0];
    axis.shown[0] = first;
}

struct Span {
    f64 low, high;
};

DEVICE Span span(const Axis& axis) {
    f64 from = axis.start + axis.scale * f64(axis.shown[0]);
    f64 to = axis.start + axis.scale * f64(axis.shown[1]);
    return {fmin(from, to), fmax(from, to)};
}

DEVICE void resize_window(Axis& axis, i64 offset, i64 length, i64 size) {
    crop(axis, offset, length);
    Span clip = span(axis);
    axis.clip[0] = clip.low;
    axis.clip[1] = clip.high;
    resize(axis, size);
}

DEVICE Span span(const View& view, int index) {
    return {view.origin[index], view.origin[index] + view.step[index] * f64(view.size[index])};
}

DEVICE void move_within(Axis& axis, const View& view, int index) {
    f64 origin = view.origin[index], step = view.step[index], size = view.size[index];
    f64 first = fmax(fmin(floor((axis.clip[0] - origin) / step + 1e-6), size - 1.0), 0.0);
    axis.clip[1] = fmin(fmax(ceil((axis.clip[1] - origin) / step - 1e-6), first + 1.0), size);
    axis.clip[0] = first;
    axis.start = (axis.start - origin) / step;
    axis.scale /= step;
}

// How coarse a view is for these axes; infinite if it does not show all of them.
DEVICE f64 coarseness(const View& view, const Axis (&axes)[2]) {
    f64 worst = 0.0;
#pragma unroll
    for (int index = 0; index < 2; index++) {
        Span has = span(view, index), wants = span(axes[index]);
        bool covers = has.low <= wants.low + 0.01 && has.high >= wants.high - 0.01;
        worst = fmax(worst, covers ? view.step[index] / fabs(axes[index].scale) : f64(infinity()));
    }
    return worst;
}

// One side of `size`, shrunk in proportion until both fit their bounds.
DEVICE i64 fit(i64 side, i64 bound, i64 other_side, i64 other_bound) {
    if (side <= bound && other_side <= other_bound) return side;
    bool is_tight = side * other_bound >= other_side * bound;
    return is_tight ? bound : min(max(side * other_bound / max(other_side, 1ll), 1ll), bound);
}
