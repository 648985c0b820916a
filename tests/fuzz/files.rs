//! Any bytes are refused as a file of one format, or can be used. `FORMAT` says which format.
#![no_main]

#[path = "../damage/mutate.rs"]
mod mutate;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use fastrand::Rng;
use streamplan::{
    Checkpoint, CompileOptions, ErrorKind, Graph, ImageFolder, Inputs, Plan, Pool, Profile, Result,
    Runtime, Scope, Target,
};

struct Format {
    name: &'static str,
    file: &'static str,
    /// Sound files to start from.
    seeds: fn() -> Vec<Vec<u8>>,
    open: fn(&Path) -> Result<()>,
}

const FORMATS: [Format; 6] = [
    Format { name: "picture", file: "one/a.jpg", seeds: fixtures, open: picture },
    Format { name: "list", file: "list.csv", seeds: lists, open: dataset },
    Format { name: "shard", file: "shard.tar", seeds: shards, open: dataset },
    Format { name: "checkpoint", file: "place.ron", seeds: checkpoints, open: checkpoint },
    Format { name: "profile", file: "costs.ron", seeds: profiles, open: profile },
    Format { name: "npy", file: "x.npy", seeds: arrays, open: array },
];

static FORMAT: LazyLock<&Format> = LazyLock::new(|| {
    let wanted = std::env::var("FORMAT").unwrap_or_default();
    let found = FORMATS.iter().find(|format| format.name == wanted);
    found.expect("FORMAT is picture, list, shard, checkpoint, profile or npy")
});
static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| (FORMAT.seeds)());

const PIXEL: &[u8] = include_bytes!("../damage/pictures/b/one_pixel.png");

/// It has `0.png` to `9.png`, and an empty folder `one`.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = std::env::temp_dir().join(format!("streamplan-fuzz-{}", std::process::id()));
    fs::create_dir_all(folder.join("one")).unwrap();
    for number in 0..10 {
        fs::write(folder.join(format!("{number}.png")), PIXEL).unwrap();
    }
    folder
});

/// One decodes whole pictures, and the other windows of them, at a reduced scale where it can.
static PLANS: LazyLock<[Plan; 2]> = LazyLock::new(|| {
    ["resize", "random_resized_crop"].map(|op| {
        let text = format!(
            r#"(name: "double", nodes: [
                (name: "images", op: "read_images", backend: Cpu, params: (batch: 3, max_size: 64, max_pixels: 262144)),
                (name: "narrow", op: "{op}", backend: Cpu, inputs: ["images"], params: (size: [4, 4])),
            ], outputs: ["narrow", "images.labels"])"#
        );
        Graph::parse(&text).unwrap().compile(&CompileOptions::new()).unwrap()
    })
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (path, mut bytes) = (FOLDER.join(FORMAT.file), data.to_vec());
    if FORMAT.name == "shard" {
        mend_checksums(&mut bytes);
    }
    fs::write(&path, bytes).unwrap();
    if let Err(error) = (FORMAT.open)(&path) {
        assert_ne!(error.kind(), ErrorKind::Poisoned, "{error:#}");
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let random = &mut Rng::with_seed(seed.into());
    let other = match str::from_utf8(&data[..size]) {
        _ if size < 2 || random.usize(..50) == 0 => random.choice(&*SEEDS).cloned(),
        Ok(text) if random.bool() => Some(mutate::damage(text, random).into_bytes()),
        _ => None,
    };
    match other.filter(|bytes| bytes.len() <= max_size) {
        Some(bytes) => {
            data[..bytes.len()].copy_from_slice(&bytes);
            bytes.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});

fn read(plan: &Plan, pictures: ImageFolder, batches: usize) -> Result<Runtime> {
    static POOL: LazyLock<Pool> = LazyLock::new(|| Pool::builder().threads(1).build().unwrap());
    let builder = Runtime::builder(plan).target(Target::Cpu).pool(POOL.clone()).in_flight(1);
    let mut runtime = builder.source("images", pictures).build()?;
    for _ in 0..batches {
        runtime.run(Inputs::new())?;
    }
    Ok(runtime)
}

fn picture(path: &Path) -> Result<()> {
    let folder = ImageFolder::new(path.parent().unwrap());
    PLANS.iter().try_for_each(|plan| read(plan, folder.clone(), 1).map(drop))
}

fn dataset(path: &Path) -> Result<()> {
    read(&PLANS[0], ImageFolder::new(path), 2).map(drop)
}

fn checkpoint(path: &Path) -> Result<()> {
    let loaded = Checkpoint::load(path)?;
    let runtime = read(&PLANS[0], ImageFolder::new(&*FOLDER).shuffle(true).resume(loaded), 4)?;
    runtime.checkpoint().unwrap().to_string().parse::<Checkpoint>().unwrap();
    Ok(())
}

fn profile(path: &Path) -> Result<()> {
    let graph = Graph::parse(include_str!("../damage/seeds/skipping.ron")).unwrap();
    let outcome = graph.compile(&CompileOptions::new().profile(Profile::load(path)?));
    outcome.map(drop).inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Plan, "{error}"))
}

fn array(path: &Path) -> Result<()> {
    Scope::new().load_npy(path).map(drop)
}

fn fixtures() -> Vec<Vec<u8>> {
    let folders = ["decoded", "formats", "layouts", "webp"];
    let entries = folders.map(|it| Path::new("tests/images/fixtures").join(it).read_dir().unwrap());
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|it| it.extension() != Some("npy".as_ref())).flat_map(fs::read).collect()
}

fn lists() -> Vec<Vec<u8>> {
    let lists =
        ["0.png 1\n1.png 0\n", "\u{feff}path,label\r\n\"2.png\",3\r\n3.png,4\r\n", "4.png\t7"];
    lists.map(Vec::from).into()
}

fn shards() -> Vec<Vec<u8>> {
    let long = format!("{}/b", "folder".repeat(20));
    let mut archive = tar::Builder::new(Vec::new());
    for key in ["a", &long] {
        for (extension, bytes) in [("png", PIXEL), ("cls", b"3\n")] {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            archive.append_data(&mut header, format!("{key}.{extension}"), bytes).unwrap();
        }
    }
    vec![archive.into_inner().unwrap()]
}

/// Or else a changed header would only ever be refused for its checksum.
fn mend_checksums(archive: &mut [u8]) {
    for block in archive.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        block[148..156].fill(b' ');
        let sum: u32 = block.iter().map(|&byte| u32::from(byte)).sum();
        block[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
}

/// The first release's, and those of runs whose number of shards has changed.
fn checkpoints() -> Vec<Vec<u8>> {
    let mut seeds = vec![include_bytes!("../epochs/checkpoint_v1.ron").to_vec()];
    let mut pictures = ImageFolder::new(&*FOLDER).shuffle(true);
    for shard in ["0/1", "0/2", "0/1"] {
        pictures = pictures.shard(shard.parse().unwrap());
        let place = read(&PLANS[0], pictures.clone(), 1).unwrap().checkpoint().unwrap();
        seeds.push(place.to_string().into_bytes());
        pictures = pictures.resume(place);
    }
    seeds
}

fn profiles() -> Vec<Vec<u8>> {
    let own =
        r#"Profile(version: 1, graph: "", costs_us: [("most", 2.5), ("b", 40.0), ("pair", 7)])"#;
    vec![own.into(), include_bytes!("../runtime/version1/profile.ron").to_vec()]
}

fn arrays() -> Vec<Vec<u8>> {
    let array = |(descr, order): (&str, &str)| {
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': (2, 3), }}\n");
        let size: usize = descr[2..].parse().unwrap();
        let length = (header.len() as u16).to_le_bytes();
        [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), &vec![1; 6 * size]].concat()
    };
    [("<f4", "False"), (">i8", "True"), ("|b1", "False"), ("<f2", "True")].map(array).into()
}
