//! The image operators. Each file has its twin for the device beside it.

mod color_jitter;
mod crop;
mod flip;
mod gaussian_blur;
mod greyscale;
mod normalize;
mod pad;
mod random_resized_crop;
mod resize;
mod solarize;

use super::effect::ImageOperator;

pub(super) const ALL: &[ImageOperator] = &[
    resize::RESIZE,
    random_resized_crop::RANDOM_RESIZED_CROP,
    crop::CENTER_CROP,
    crop::RANDOM_CROP,
    crop::CROP,
    pad::PAD,
    flip::FLIP,
    color_jitter::COLOR_JITTER,
    greyscale::GREYSCALE,
    solarize::SOLARIZE,
    gaussian_blur::GAUSSIAN_BLUR,
    normalize::NORMALIZE,
];

/// The number by which the device knows one of the operators' kernels.
pub(super) fn kernel_number(kernel: &str) -> u32 {
    ALL.iter().position(|it| it.kernel == kernel).expect("it is an operator's") as u32
}

#[test]
fn the_generated_header_is_current() {
    let (mut includes, mut cases) = (String::new(), Vec::new());
    for (number, ImageOperator { kernel, .. }) in (0..).zip(ALL) {
        if kernel_number(kernel) == number {
            includes += &format!("#include \"../ops/image/operators/{kernel}.cuh\"\n");
            cases.push(format!("CASE({number}, stage_{kernel})"));
        }
    }
    crate::ops::headers::keep_current("image_stages", &includes, &cases, &["prepare", "render"]);
}
