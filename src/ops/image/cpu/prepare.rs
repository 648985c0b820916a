//! Works out a sample's recipe. `device/prepare.cu` does the same on the device.

use crate::{
    ops::image::{
        amount::Sample,
        chain::Chain,
        geometry::{self, Axis},
        recipe::Recipe,
        stage,
    },
    tensor::ragged::{Entry, View},
};

impl Chain {
    /// The recipe for a picture, the view that it reads, and the picture that it makes.
    pub(super) fn prepare(&self, picture: &Entry, sample: Sample) -> (Recipe, View, Entry) {
        let mut axes = stage::trace(&self.stages, picture.size, sample);
        let size = axes.map(|axis| axis.size as u32);
        let nothing = View::whole([0; 2]);
        let (from, mut made);
        if self.output.is_ragged() && self.keeps_grid() {
            from = *picture.views().first().unwrap_or(&nothing);
            made = from;
            for (index, axis) in axes.iter_mut().enumerate() {
                let is_mirrored = axis.scale < 0.0;
                *axis = Axis::whole(from.size[index]);
                if is_mirrored {
                    axis.flip();
                    made.origin[index] = f64::from(size[index]) - from.span(index)[1];
                }
            }
        } else {
            from = *geometry::best_view(picture.views(), &axes).unwrap_or(&nothing);
            let bound = [1, 2].map(|index| self.output.shape[index].max() as u32);
            let stored = geometry::fit(axes.map(|axis| axis.size), bound);
            made = View::whole(stored.map(|side| side as u32));
            for (index, axis) in axes.iter_mut().enumerate() {
                made.step[index] = axis.size as f64 / stored[index].max(1) as f64;
                axis.resize(stored[index]);
                *axis = axis.within(&from, index);
            }
        }
        if from.area() == 0 {
            for axis in &mut axes {
                axis.shown = [0; 2];
            }
        }
        let mut recipe =
            Recipe { fill: self.fill(), step: made.step, ..Recipe::resample(axes, self.filter()) };
        for stage in &self.stages {
            if let Some(drawn) = stage.applies_to(sample) {
                stage.effect.change_values(&mut recipe, drawn);
            }
        }
        (recipe, from, Entry::new(size, &[made]))
    }
}
