//! Finding and decoding masks. `tests/conformance` has how they follow the pictures.

use std::{borrow::Cow, fs, path::Path};

use png::{BitDepth, ColorType};
use streamplan::{BoxError, Graph, ImageFolder, Inputs, Result, Samples, Target};

use crate::support::{compile, folder_of, noise};

fn graph(dtype: &str) -> String {
    format!(
        r#"Graph(nodes: [
            (name: "images", op: "read_images", backend: Cpu, params: (batch: 2, max_size: 16)),
            (name: "cut", op: "center_crop", backend: Gpu, inputs: ["images"], params: (size: [1, 3])),
            (name: "masks", op: "read_masks", backend: Cpu, inputs: ["cut"], params: (dtype: "{dtype}")),
        ], outputs: ["cut", "masks"])"#
    )
}

/// One row of `width` pixels.
fn encode(width: u32, colour: ColorType, depth: BitDepth, row: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, 1);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    if colour == ColorType::Indexed {
        encoder.set_palette(vec![200; 3 << depth as u8]);
        encoder.set_trns(vec![0]);
    }
    encoder.write_header().unwrap().write_image_data(row).unwrap();
    file
}

fn flat(class: u8) -> Vec<u8> {
    encode(3, ColorType::Grayscale, BitDepth::Eight, &[class; 3])
}

struct Files(Vec<Vec<u8>>);

impl Samples for Files {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, index: usize) -> Result<(Cow<'_, [u8]>, i64), BoxError> {
        Ok((Cow::Borrowed(&self.0[index]), 0))
    }
}

fn classes(data: ImageFolder, dtype: &str) -> Result<Vec<i32>> {
    let builder = crate::builder(&compile(&graph(dtype), true), Target::Cpu);
    builder.source("images", data).build()?.run(Inputs::new())?.get("masks")?.to_vec()
}

fn with_mask(mask: Vec<u8>) -> ImageFolder {
    ImageFolder::from_samples(Files(vec![flat(0)])).masks_from_samples(Files(vec![mask]))
}

#[test]
fn every_depth_keeps_its_numbers() {
    let cases: [(_, &[u8], _); 5] = [
        (BitDepth::One, &[0b1010_0000], [1, 0, 1]),
        (BitDepth::Two, &[0b1101_1000], [3, 1, 2]),
        (BitDepth::Four, &[0xf1, 0x70], [15, 1, 7]),
        (BitDepth::Eight, &[0, 20, 255], [0, 20, 255]),
        (BitDepth::Sixteen, &[0, 1, 1, 0, 255, 255], [1, 256, 65535]),
    ];
    for (depth, row, expected) in cases {
        for colour in [ColorType::Grayscale, ColorType::Indexed] {
            if (colour, depth) != (ColorType::Indexed, BitDepth::Sixteen) {
                assert_eq!(
                    classes(with_mask(encode(3, colour, depth, row)), "I32").unwrap(),
                    expected
                );
            }
        }
    }
}

fn write(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_mask_is_found_by_its_pictures_name() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    for (name, class) in [
        ("images/cat/1.v2.jpg", 0),
        ("images/dog/1.v2.png", 0),
        ("mirrored/cat/1.v2.png", 1),
        ("mirrored/dog/1.v2.png", 2),
        ("mirrored/1.v2.png", 3),
        ("flat/1.v2.png", 4),
        ("partial/cat/1.v2.png", 5),
        ("partial/1.v2.png", 5),
        ("beside/a.jpg", 0),
        ("beside/a.png", 6),
    ] {
        write(&at(name), &flat(class));
    }
    write(&at("list.txt"), b"images/dog/1.v2.png 0\nimages/cat/1.v2.jpg 1\n");
    write(&at("twice.txt"), b"beside/a.jpg 0\nbeside/a.jpg 1\n");
    let run = |pictures, masks| classes(ImageFolder::new(at(pictures)).masks(at(masks)), "I32");
    for (pictures, masks, expected) in [
        ("images", "mirrored", &[1, 2][..]),
        ("list.txt", "mirrored", &[2, 1]),
        ("images/cat", "flat", &[4]),
        ("twice.txt", "beside", &[6, 6]),
    ] {
        assert!(run(pictures, masks).unwrap().iter().step_by(3).eq(expected), "{pictures}");
    }
    for (pictures, masks, expected) in [
        ("images", "flat", "would have the same mask"),
        ("images", "partial", "partial/dog/1.v2.png"),
        ("images/dog", "images", "is a mask, but is among the pictures"),
        ("beside", "beside", "a.png is a mask, but is among the pictures"),
    ] {
        let message = format!("{:#}", run(pictures, masks).unwrap_err());
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_shard_holds_its_own_masks() {
    let file = tempfile::Builder::new().suffix(".tar").tempfile().unwrap();
    let mut shard = tar::Builder::new(file.as_file());
    for (name, bytes) in [
        ("a.seg.png", flat(1)),
        ("a.png", flat(0)),
        ("a.cls", b"0".into()),
        ("b.jpg", flat(0)),
        ("b.cls", b"0".into()),
        ("b.mask.png", flat(2)),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        shard.append_data(&mut header, name, &bytes[..]).unwrap();
    }
    shard.finish().unwrap();
    assert_eq!(classes(ImageFolder::new(file.path()), "I32").unwrap(), [1, 1, 1, 2, 2, 2]);
}

#[test]
#[cfg(feature = "cli")]
fn the_command_warns_once_where_exif_turns_pictures_away_from_their_masks() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("graph.ron"), graph("U8")).unwrap();
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_streamplan"))
        .args(["run", "--device=cpu", "--iterations=4", "--input=images=tests/damage/pictures"])
        .args(["--masks", "tests/damage/masks"])
        .arg(folder.path().join("graph.ron"))
        .output()
        .unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{messages}");
    assert_eq!(messages.matches("orientation_6.jpg, and any like it, is turned").count(), 1);
}

#[test]
fn a_mask_needs_no_closing_chunk() {
    let mut mask = flat(7);
    mask.truncate(mask.len() - 12);
    assert_eq!(classes(with_mask(mask), "I32").unwrap(), [7; 3]);
}

#[test]
fn a_bad_mask_is_named_with_its_cause() {
    let folder = folder_of(&[noise([1, 3, 3], 0)]);
    let named = || ImageFolder::new(folder.path()).skip_broken(true);
    let cases = [
        (
            with_mask(encode(4, ColorType::Grayscale, BitDepth::Eight, &[0; 4])),
            "4 x 1, and the picture 3 x 1",
        ),
        (with_mask(encode(3, ColorType::Rgb, BitDepth::Eight, &[0; 9])), "has colours"),
        (with_mask(encode(3, ColorType::Grayscale, BitDepth::Sixteen, &[1; 6])), "a wider `dtype`"),
        (with_mask(flat(1)[..45].to_vec()), "damaged"),
        (with_mask(Vec::new()), "not a PNG"),
        (named(), "it has none; name a folder"),
        (named().masks("plans"), "000.png has no mask: there is no plans/000.png"),
        (named().masks("nowhere"), "cannot list the masks in nowhere"),
        (named().masks_from_samples(Files(vec![flat(0); 2])), "2 masks for 1 pictures"),
        (ImageFolder::from_samples(Files(vec![flat(0)])).masks("plans"), "have no names"),
    ];
    for (data, expected) in cases {
        let message = format!("{:#}", classes(data, "U8").unwrap_err());
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn what_cannot_be_followed_is_refused() {
    let own = r#"op: "my.crop", backend: Cpu, inputs: ["images"], outputs: [(name: "cut", dtype: U8, shape: ["batch", 1, 3, 3])]"#;
    let crop = r#"op: "center_crop", backend: Gpu, inputs: ["images"], params: (size: [1, 3])"#;
    for (from, to, expected) in [
        (crop, own, "follows only image operators"),
        (r#"inputs: ["cut"]"#, r#"inputs: ["images"]"#, "differ in size"),
        (r#"inputs: ["cut"]"#, r#"inputs: ["images.labels"]"#, "follows only image operators"),
        ("(dtype:", "(stages: [], dtype:", "unknown parameter `stages`"),
    ] {
        let message = Graph::parse(&graph("U8").replace(from, to)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
