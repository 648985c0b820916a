//! Copies a few columns of `b` into a panel, which has them as short rows of F32 with no gaps.

use super::{
    kernel::Lanes,
    memory::Operand,
    simd::{SIDE, Simd, Square},
};

/// `panel` has rows of `width`, and gets 0 past the first `columns`. `room` is for widening.
///
/// It returns rows that need only be copied whole, since the first pass can do that for nothing.
#[inline(always)]
pub(super) fn pack<'a, S: Simd>(
    simd: S,
    b: Operand<'a>,
    [columns, width]: [usize; 2],
    room: &'a mut Vec<f32>,
    panel: &mut [f32],
) -> Option<Lanes<'a>> {
    let depth = panel.len() / width;
    if columns < width {
        panel.fill(0.0);
    }
    if b.layout.row_step == 1 && b.layout.column_step != 1 {
        let (elements, pitch) = b.transposed().rows([columns, depth], room);
        transpose(simd, Lanes { elements, pitch }, [columns, width], panel);
        return None;
    }
    let (elements, pitch) = b.rows([depth, columns], room);
    if columns == width {
        return Some(Lanes { elements, pitch });
    }
    for (row, place) in panel.chunks_exact_mut(width).enumerate() {
        place[..columns].copy_from_slice(&elements[row * pitch..][..columns]);
    }
    None
}

/// Each row of `stored` becomes a column of `panel`.
#[inline(always)]
fn transpose<S: Simd>(simd: S, stored: Lanes, [columns, width]: [usize; 2], panel: &mut [f32]) {
    let depth = panel.len() / width;
    let whole = [columns, depth].map(|size| size - size % SIDE);
    for column in (0..whole[0]).step_by(SIDE) {
        let mut sources: [&[[f32; SIDE]]; SIDE] = [&[]; SIDE];
        for (offset, source) in sources.iter_mut().enumerate() {
            *source = stored.elements[(column + offset) * stored.pitch..][..depth].as_chunks().0;
        }
        for (block, places) in panel.chunks_exact_mut(SIDE * width).enumerate() {
            let mut square = Square::default();
            for (row, source) in square.iter_mut().zip(sources) {
                *row = source[block];
            }
            for (place, row) in places.chunks_exact_mut(width).zip(simd.transpose(square)) {
                place[column..][..SIDE].copy_from_slice(&row);
            }
        }
    }
    for column in 0..columns {
        let done = if column < whole[0] { whole[1] } else { 0 };
        for row in done..depth {
            panel[row * width + column] = stored.elements[column * stored.pitch + row];
        }
    }
}
