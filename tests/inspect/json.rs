//! The JSON has every fact that the accessors of `Plan`, `PlanStep` and `PlanTensor` give.

use std::{collections::BTreeSet, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use streamplan::{CompileOptions, Graph, Memory, Plan, PlanStep, PlanTensor, Policy};

use crate::{CONDITIONAL, compile, repository, shipped};

/// An accessor, what it gives, and what the JSON says.
type Fact = (&'static str, Value, Value);

fn of_plan(plan: &Plan, json: &Value) -> Vec<Fact> {
    let arenas = [Memory::Device, Memory::Pinned, Memory::Host];
    let outputs = plan.outputs().map(|(name, it)| json!({"name": name, "tensor": it.name()}));
    let dims = plan.dims().map(|(name, max)| json!({"name": name, "max": max}));
    vec![
        ("name", plan.name().into(), json["name"].clone()),
        ("policy", plan.policy().to_string().into(), json["policy"].clone()),
        ("streams", plan.streams().into(), json["streams"].clone()),
        ("steps", plan.steps().len().into(), json["steps"].as_array().unwrap().len().into()),
        ("tensors", plan.tensors().len().into(), json["tensors"].as_object().unwrap().len().into()),
        ("inputs", plan.inputs().map(PlanTensor::name).collect(), json["inputs"].clone()),
        ("outputs", outputs.collect(), json["outputs"].clone()),
        ("states", plan.states().map(PlanTensor::name).collect(), json["states"].clone()),
        ("dims", dims.collect(), json["dims"].clone()),
        ("source", plan.source().into(), json["source"].clone()),
        (
            "arena_bytes",
            arenas.iter().map(|&it| plan.arena_bytes(it)).collect(),
            arenas.iter().map(|it| json["arenas"][it.name()].clone()).collect(),
        ),
    ]
}

fn of_step(step: PlanStep, json: &Value) -> Vec<Fact> {
    let same = |name, value| (name, value, json[name].clone());
    let params = step.params().map(|(name, value)| (name, json!(value)));
    // The parser of these tests may be one bit off.
    let cost = |us: f64| (us as f32).into();
    vec![
        same("name", step.name().into()),
        same("op", step.op().into()),
        same("backend", format!("{:?}", step.backend()).into()),
        same("stream", step.stream().into()),
        same("waits", step.waits().map(PlanStep::name).collect()),
        same("waits_previous", step.waits_previous().map(PlanStep::name).collect()),
        same("inputs", step.inputs().map(PlanTensor::name).collect()),
        same("outputs", step.outputs().map(PlanTensor::name).collect()),
        same("when", step.when().map(PlanTensor::name).into()),
        same("otherwise", step.otherwise().map(|it| it.map(PlanTensor::name)).collect()),
        same("priority", step.priority().into()),
        same("scratch", step.scratch().map(PlanTensor::name).into()),
        same("params", serde_json::from_str(&params.collect::<Value>().to_string()).unwrap()),
        ("is_pinned", step.is_pinned().into(), json["pinned"].clone()),
        ("cost_us", cost(step.cost_us()), cost(json["cost_us"].as_f64().unwrap())),
    ]
}

fn of_tensor(tensor: PlanTensor, json: &Value) -> Vec<Fact> {
    let same = |name, value| (name, value, json[name].clone());
    let encoded = |bytes: Option<&[u8]>| bytes.map(|it| BASE64_STANDARD.encode(it)).into();
    let values = |kind| if json["given_as"] == kind { json["base64"].clone() } else { Value::Null };
    let axes = json["shape"].as_array().unwrap().iter();
    let axes = axes.map(|axis| axis.as_str().map_or(axis.to_string(), str::to_owned));
    let within = json.get("within").map(|it| json!([it["tensor"], it["offset"]]));
    vec![
        same("index", tensor.index().into()),
        same("dtype", tensor.dtype().to_string().into()),
        same("bytes", tensor.bytes().into()),
        same("memory", tensor.memory().name().into()),
        same("offset", tensor.offset().into()),
        same("alignment", tensor.alignment().into()),
        ("shape", tensor.shape().iter().map(ToString::to_string).collect(), axes.collect()),
        ("within", json!(tensor.within().map(|(root, at)| (root.name(), at))), within.into()),
        ("weight_key", tensor.weight_key().into(), json["key"].clone()),
        ("constant", encoded(tensor.constant()), values("constant")),
        ("first_values", encoded(tensor.first_values()), values("state")),
    ]
}

/// Each public method in the file of accessors, after its type.
fn accessors() -> BTreeSet<String> {
    let file =
        syn::parse_file(&fs::read_to_string(repository("src/plan/view.rs")).unwrap()).unwrap();
    let mut found = BTreeSet::new();
    for item in file.items {
        let syn::Item::Impl(block) = item else { continue };
        let syn::Type::Path(owner) = *block.self_ty else { continue };
        for item in block.items {
            if let syn::ImplItem::Fn(method) = item
                && matches!(method.vis, syn::Visibility::Public(_))
            {
                found.insert(format!("{}::{}", owner.path.segments[0].ident, method.sig.ident));
            }
        }
    }
    found
}

#[test]
fn every_accessor_is_in_the_json() {
    // These only look up, by a name or a position that the JSON is arranged by.
    let lookups = ["Plan::step", "Plan::tensor", "PlanStep::index", "PlanTensor::name"];
    let mut compared: BTreeSet<String> = lookups.map(str::to_owned).into();
    let valued = CONDITIONAL.replace(r#"next: "sum""#, r#"next: "sum", values: [1, 2, 3, 4]"#);
    for plan in [shipped("multicrop"), shipped("llama"), compile(&valued, Policy::Dfs)] {
        let json: Value = serde_json::from_str(&plan.to_json()).unwrap();
        let mut all = vec![("Plan", of_plan(&plan, &json))];
        all.extend(plan.steps().map(|it| ("PlanStep", of_step(it, &json["steps"][it.index()]))));
        all.extend(
            plan.tensors().map(|it| ("PlanTensor", of_tensor(it, &json["tensors"][it.name()]))),
        );
        for (owner, facts) in all {
            for (accessor, given, said) in facts {
                if [json!(null), json!([]), json!({}), json!(false), json!(0)].contains(&given) {
                    assert!(said.is_null() || said == given, "{owner}::{accessor}: {said}");
                } else {
                    assert_eq!(given, said, "{owner}::{accessor}");
                    compared.insert(format!("{owner}::{accessor}"));
                }
            }
        }
    }
    let missing: Vec<_> = accessors().symmetric_difference(&compared).cloned().collect();
    assert!(missing.is_empty(), "add {missing:?} to src/inspect/json.rs and to this test");
}

#[test]
fn alignment_is_what_a_tensor_gets() {
    let graph = Graph::parse(CONDITIONAL).unwrap();
    let alignment = |bytes, name| {
        let plan = graph.compile(&CompileOptions::new().alignment(bytes).fusion(false)).unwrap();
        plan.tensor(name).unwrap().alignment()
    };
    assert_eq!(alignment(4096, "part"), Some(4096));
    // Built-in operators need more than is asked for.
    assert_eq!(alignment(1, "part"), Some(16));
    assert_eq!(alignment(4096, "x"), None);

    let view = r#"(nodes: [
        (name: "a", op: "my.a", backend: Cpu, outputs: [(name: "a", dtype: U8, shape: [64])]),
        (name: "v", op: "my.v", backend: Cpu, inputs: ["a"],
         outputs: [(name: "v", dtype: U8, shape: [4], view_of: "a", offset: 24)]),
        (name: "b", op: "my.b", backend: Cpu, inputs: ["v"])])"#;
    assert_eq!(compile(view, Policy::Dfs).tensor("v").unwrap().alignment(), Some(8));
}
