//! What a chain does to one sample on the host.

use super::{
    geometry::{Axis, Filter},
    rows::Row,
};

/// A change of each pixel's values, by itself.
type Tone = Box<dyn Fn(&mut Row) + Send + Sync>;

pub(super) struct Recipe {
    /// Into the stored pixels of a view.
    pub axes: [Axis; 2],
    pub filter: Filter,
    pub fill: u8,
    /// The result's real pixels to a stored one. It is 1 unless that is scaled down to its bound.
    pub step: [f64; 2],
    pub before_blur: Vec<Tone>,
    /// The taps along each axis.
    pub blur: Option<[Vec<f32>; 2]>,
    pub after_blur: Vec<Tone>,
}

impl Recipe {
    pub fn resample(axes: [Axis; 2], filter: Filter) -> Self {
        let (before_blur, after_blur) = (Vec::new(), Vec::new());
        Self { axes, filter, fill: 0, step: [1.0; 2], before_blur, blur: None, after_blur }
    }

    /// `tone` must leave whole levels from 0 to 255.
    pub fn add_tone(&mut self, tone: impl Fn(&mut Row) + Send + Sync + 'static) {
        let tones = if self.blur.is_some() { &mut self.after_blur } else { &mut self.before_blur };
        tones.push(Box::new(tone));
    }
}
