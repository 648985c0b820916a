//! all-MiniLM-L6-v2 with random weights, since its own would not fit the kit.
//!
//! `minilm.ron` is what `streamplan.onnx` makes of Xenova/all-MiniLM-L6-v2, and `benches/minilm.py`
//! writes it anew.

use std::{fs, path::Path};

use safetensors::{Dtype, tensor::TensorView};
use serde_json::json;
use streamplan::{DType, Graph, Inputs, Outputs, Plan, Policy, Runtime, Target, Weights};

use crate::measure::{Bench, Contender, Outcome, compile, replayed, time};

const OUTPUT: &str = "last_hidden_state";
const MOST_ERROR: f32 = 1e-4;
/// Sizes in the graph's shapes, and what the test driver gets for each.
const TINY: [(&str, &str); 4] = [("30522", "512"), ("1536", "16"), ("384", "24"), ("32]", "2]")];

/// Leaves in `folder` the weights and each size's result, for `encoder_peer.py`.
pub fn measure(bench: &Bench, folder: &Path) -> Outcome {
    let mut text = fs::read_to_string("benches/gpu/minilm.ron")?;
    for (size, tiny) in bench.size(&[][..], &TINY) {
        text = text.replace(size, tiny);
    }
    let graph = Graph::parse(&text)?;
    let plans = [compile(&graph, Policy::Auto)?, compile(&graph, Policy::Single)?];
    let path = folder.join("model.safetensors");
    write_random_weights(&plans[0], &path)?;
    let weights = Weights::new().file(path)?;
    let mut on_host = Runtime::builder(&plans[0]).target(Target::Cpu).weights(&weights).build()?;

    for shape in bench.size(vec![[1, 32], [8, 128]], vec![[2, 3]]) {
        let [auto, single] =
            plans.each_ref().map(|plan| bench.builder(plan).in_flight(1).weights(&weights).build());
        let (mut runtimes, count) = ([auto?, single?], bench.size(20, 1));
        let encode_all =
            |runtime: &mut Runtime| (0..count).try_for_each(|_| encode(runtime, shape).map(drop));
        let [auto, single] = bench.in_rounds(
            bench.size(9, 1),
            runtimes.each_mut().map(|runtime| -> Contender {
                Box::new(|| replayed(runtime, count, |it| time(count, || encode_all(it))))
            }),
        )?;

        let name = format!("{}x{}", shape[0], shape[1]);
        let wanted = encode(&mut on_host, shape)?.get(OUTPUT)?.to_vec::<f32>()?;
        for runtime in &mut runtimes {
            let found = encode(runtime, shape)?.get(OUTPUT)?.to_vec::<f32>()?;
            if !found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() <= MOST_ERROR) {
                return Err(format!("at {name}, it is not within {MOST_ERROR} of the CPU").into());
            }
        }
        encode(&mut runtimes[0], shape)?
            .get(OUTPUT)?
            .save_npy(folder.join(format!("{name}.npy")))?;
        let row = json!({"name": name, "ours": auto, "against": "single", "theirs": single,
            "goal": {"at_least": 0.98}});
        println!("{row}");
    }
    Ok(())
}

/// The ids are 0, 1, 2 and so on, and the last token is masked.
fn encode(runtime: &mut Runtime, shape: [usize; 2]) -> Outcome<Outputs> {
    let ids: Vec<i64> = (0..).take(shape[0] * shape[1]).collect();
    let (mut mask, kinds) = (vec![1_i64; ids.len()], vec![0_i64; ids.len()]);
    mask[ids.len() - 1] = 0;
    let inputs =
        Inputs::new().host("input_ids", &shape, &ids).host("attention_mask", &shape, &mask);
    Ok(runtime.run(inputs.host("token_type_ids", &shape, &kinds))?)
}

fn write_random_weights(plan: &Plan, path: &Path) -> Outcome {
    let (mut rng, mut tensors) = (fastrand::Rng::with_seed(0), Vec::new());
    for tensor in plan.tensors() {
        let Some(key) = tensor.weight_key() else { continue };
        let shape: Vec<usize> = tensor.shape().iter().map(|dim| dim.max() as usize).collect();
        let places = 0..shape.iter().product::<usize>() as i64;
        let (dtype, bytes): (_, Vec<u8>) = if tensor.dtype() == DType::I64 {
            // These are the positions.
            (Dtype::I64, places.flat_map(i64::to_le_bytes).collect())
        } else {
            let centre = if key.ends_with("LayerNorm.weight") { 1.0 } else { 0.0 };
            let mut draw = || centre + (rng.f32() - 0.5) * 0.1;
            (Dtype::F32, places.flat_map(|_| draw().to_le_bytes()).collect())
        };
        tensors.push((key, dtype, shape, bytes));
    }
    let mut views = Vec::new();
    for (key, dtype, shape, bytes) in &tensors {
        views.push((key, TensorView::new(*dtype, shape.clone(), bytes)?));
    }
    Ok(safetensors::serialize_to_file(views, None, path)?)
}
