//! Where each output pixel comes from. `device/geometry.cuh` follows this line by line.

use crate::tensor::{Dim, TensorType, ragged::View};

/// Sides and positions that follow from others stop here.
pub(super) const MAX_EXTENT: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Filter {
    Nearest,
    Bilinear,
    Cubic,
}

/// The height and width of pictures, if they are known before the plan runs.
pub(super) fn fixed_size(pictures: &TensorType) -> Option<[u64; 2]> {
    match pictures.shape[1..3] {
        [Dim::Fixed(height), Dim::Fixed(width)] => Some([height, width]),
        _ => None,
    }
}

/// One axis of an output, as a map into its source. Pixel `i` spans `i` to `i + 1`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub size: i64,
    /// Output position `p` lies at `start + scale * p` in the source.
    pub start: f64,
    pub scale: f64,
    /// The output pixels that show the source; the others are filled.
    pub shown: [i64; 2],
    /// The stretch of the source that the filter may read.
    pub clip: [f64; 2],
}

impl Axis {
    pub fn whole(size: u32) -> Self {
        let size = i64::from(size).min(MAX_EXTENT as i64);
        Self { size, start: 0.0, scale: 1.0, shown: [0, size], clip: [0.0, size as f64] }
    }

    pub fn crop(&mut self, offset: i64, size: i64) {
        self.start += self.scale * offset as f64;
        self.shown = self.shown.map(|edge| (edge - offset).clamp(0, size));
        self.size = size;
    }

    pub fn resize(&mut self, size: i64) {
        let old = self.size.max(1);
        self.scale *= old as f64 / size.max(1) as f64;
        self.shown = self.shown.map(|edge| (edge * size + old / 2) / old);
        self.size = size;
    }

    /// Scales a window to `size`. The filter reads nothing outside the window.
    pub fn resize_window(&mut self, offset: i64, length: i64, size: i64) {
        self.crop(offset, length);
        self.clip = self.span();
        self.resize(size);
    }

    pub fn flip(&mut self) {
        self.start += self.scale * self.size as f64;
        self.scale = -self.scale;
        self.shown = [self.size - self.shown[1], self.size - self.shown[0]];
    }

    /// The stretch of the source that is shown.
    pub fn span(&self) -> [f64; 2] {
        let [from, to] = self.shown.map(|edge| self.start + self.scale * edge as f64);
        [from.min(to), from.max(to)]
    }

    /// The same map, into a view's stored pixels instead of the real picture.
    pub fn within(mut self, view: &View, axis: usize) -> Self {
        let stored = |position: f64| (position - view.origin[axis]) / view.step[axis];
        let size = f64::from(view.size[axis]);
        let first = (stored(self.clip[0]) + 1e-6).floor().min(size - 1.0).max(0.0);
        self.clip = [first, (stored(self.clip[1]) - 1e-6).ceil().max(first + 1.0).min(size)];
        self.start = stored(self.start);
        self.scale /= view.step[axis];
        self
    }
}

impl Filter {
    /// How far it reaches, in pixels of the coarser grid.
    pub fn radius(self) -> f64 {
        match self {
            Self::Nearest => 0.0,
            Self::Bilinear => 1.0,
            Self::Cubic => 2.0,
        }
    }
}

/// The view that shows all of `axes` in the most detail, or else the first.
pub(super) fn best_view<'a>(views: &'a [View], axes: &[Axis; 2]) -> Option<&'a View> {
    let covers = |view: &&View| {
        (0..2).all(|axis| {
            let (has, wants) = (view.span(axis), axes[axis].span());
            has[0] <= wants[0] + 0.01 && has[1] >= wants[1] - 0.01
        })
    };
    let coarseness =
        |view: &View| (view.step[0] / axes[0].scale.abs()).max(view.step[1] / axes[1].scale.abs());
    let finer = |best, view| if coarseness(view) < coarseness(best) { view } else { best };
    views.iter().filter(covers).reduce(finer).or(views.first())
}

/// `size`, shrunk in proportion until it fits `bound`.
pub(super) fn fit(size: [i64; 2], bound: [u32; 2]) -> [i64; 2] {
    let bound = bound.map(i64::from);
    if size[0] <= bound[0] && size[1] <= bound[1] {
        return size;
    }
    let tight = usize::from(size[0] * bound[1] < size[1] * bound[0]);
    [0, 1].map(|axis| (size[axis] * bound[tight] / size[tight].max(1)).max(1).min(bound[axis]))
}
