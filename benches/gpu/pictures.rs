//! Decoded photos, and the shipped plans without their reading and decoding.

use std::{fs, path::Path};

use streamplan::{Graph, ImageFolder, Inputs, Policy, Runtime, Scope, Target, Tensor};

use crate::measure::{Bench, Outcome, compile, pipelined};

pub struct Photos {
    pixels: Vec<u8>,
    /// Count, height, width and channels.
    pub shape: [usize; 4],
}

impl Photos {
    /// The shipped photos, at ImageNet's commonest size.
    pub fn decode(bench: &Bench) -> Outcome<Self> {
        let size = bench.size([375, 500], [12, 20]);
        let graph = Graph::parse(&format!(
            r#"(name: "photos", outputs: ["photos"], nodes: [
                (name: "images", op: "read_images", backend: Cpu),
                (name: "photos", op: "resize", backend: Cpu, inputs: ["images"], params: (size: {size:?})),
            ])"#
        ))?;
        let builder = Runtime::builder(&compile(&graph, Policy::Auto)?).target(Target::Cpu);
        let mut runtime = builder.source("images", ImageFolder::new("plans/photos")).build()?;
        let outputs = runtime.run(Inputs::new())?;
        let photos = outputs.get("photos")?;
        Ok(Self { pixels: photos.to_vec()?, shape: photos.shape().try_into()? })
    }

    /// A host tensor of `count` pictures, going round the photos.
    pub fn batch<'scope>(&self, scope: &'scope Scope, count: usize) -> Outcome<Tensor<'scope>> {
        let [photos, height, width, channels] = self.shape;
        let pixels = self.pixels.repeat(count.div_ceil(photos));
        let shape = [count, height, width, channels];
        Ok(scope.tensor(&shape, &pixels[..shape.iter().product()])?)
    }
}

/// The text of a shipped graph, with small crops for the test driver.
pub fn shipped_text(bench: &Bench, name: &str) -> Outcome<String> {
    let text = fs::read_to_string(format!("plans/{name}.ron"))?;
    let shrunk = text.replace("[224, 224]", "[24, 24]").replace("[96, 96]", "[12, 12]");
    Ok(bench.size(text, shrunk))
}

/// A shipped graph whose source is replaced by the input `images`, already on the device.
pub fn device_part(bench: &Bench, name: &str, shape: &[usize]) -> Outcome<Graph> {
    let text = shipped_text(bench, name)?;
    let changed = || format!("plans/{name}.ron no longer starts with its one Cpu node");
    let (head, nodes) = text.split_once("nodes: [").ok_or_else(changed)?;
    let first_on_gpu = nodes.find("backend: Gpu").ok_or_else(changed)?;
    let nodes = &nodes[nodes[..first_on_gpu].rfind("(name:").ok_or_else(changed)?..];
    let input = format!(r#"(name: "images", dtype: U8, shape: {shape:?}, device: Gpu)"#);
    let text = format!("{head}inputs: [{input}], nodes: [{nodes}").replace(r#", "labels"]"#, "]");
    Ok(Graph::parse(&text)?)
}

/// Our side of the comparison with torchvision, which then reads the same pictures from `file`.
pub fn measure(bench: &Bench, file: &Path) -> Outcome {
    let scope = Scope::new();
    let pictures = Photos::decode(bench)?.batch(&scope, bench.size(32, 2))?;
    pictures.save_npy(file)?;
    for name in ["imagenet", "multicrop"] {
        let plan = compile(&device_part(bench, name, pictures.shape())?, Policy::Auto)?;
        let mut runtime = bench.builder(&plan).build()?;
        let inputs = Inputs::new().tensor("images", &runtime.upload(&scope, &pictures)?);
        let [ours] = bench
            .side_by_side([Box::new(|| pipelined(&mut runtime, &inputs, bench.size(30, 3)))])?;
        println!("{}", serde_json::json!({"name": name, "ours": ours}));
    }
    Ok(())
}
