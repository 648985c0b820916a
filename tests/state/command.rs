//! `run` with weights and state.

use std::{path::Path, process::Command};

use safetensors::{Dtype, tensor::TensorView};
use streamplan::Scope;

const GRAPH: &str = r#"(
    weights: [(name: "w", dtype: I32, shape: [], key: "step"), (name: "u", dtype: I32, shape: [])],
    state: [(name: "total", dtype: I32, shape: [], device: Gpu, next: "sum")],
    nodes: [
        (name: "part", op: "mul", backend: Gpu, inputs: ["w", "u"]),
        (name: "sum", op: "add", backend: Gpu, inputs: ["total", "part"]),
    ],
    outputs: ["sum"])"#;

fn run(folder: &Path, flags: &str) -> Result<(), String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_streamplan"));
    command.current_dir(folder).args(["run", "g.ron", "--device", "cpu"]).args(flags.split(' '));
    let output = command.output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

#[test]
fn a_run_goes_on_from_a_saved_state() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("g.ron"), GRAPH).unwrap();
    for (key, value) in [("step", 3i32), ("u", 2)] {
        let bytes = value.to_le_bytes();
        let view = TensorView::new(Dtype::I32, vec![], &bytes).unwrap();
        std::fs::write(folder.join(key), safetensors::serialize([(key, view)], None).unwrap())
            .unwrap();
    }
    let weights = "--weights step --weights u";
    run(folder, &format!("{weights} --iterations 5 --save-state s")).unwrap();
    run(folder, &format!("{weights} --iterations 2 --state s --save-state s")).unwrap();
    run(folder, &format!("{weights} --state s --out out")).unwrap();
    let scope = Scope::new();
    assert_eq!(
        scope.load_npy(folder.join("out/sum.000000.npy")).unwrap().to_vec::<i32>().unwrap(),
        [48]
    );

    for (flags, words) in [
        ("--weights step", "`u` is missing"),
        ("--iterations 1", "none are given (`--weights`"),
        ("--weights g.ron", "g.ron is not a whole safetensors file"),
        (&format!("{weights} --state u"), "cannot load the state from u: `total` is missing"),
        (&format!("{weights} --save-state u"), "--save-state"),
    ] {
        let error = run(folder, flags).unwrap_err();
        assert!(error.contains(words), "{flags}: {error}");
    }

    std::fs::create_dir(folder.join("model")).unwrap();
    std::fs::rename(folder.join("u"), folder.join("model/u.safetensors")).unwrap();
    for flags in ["--save-state model/u.safetensors", "--state s --profile s"] {
        let error = run(folder, &format!("--weights step --weights model {flags}")).unwrap_err();
        assert!(error.contains("which this run reads"), "{flags}: {error}");
    }
    let beside = "--weights step --weights model --save-state ./model/s.safetensors";
    assert!(run(folder, beside).unwrap_err().contains("as part of --weights model"));
    assert!(!folder.join("model/s.safetensors").exists());
}

#[test]
fn a_shard_resumes_only_with_its_state() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let graph = r#"(backend: Cpu, state: [(name: "total", dtype: I64, shape: [], next: "sum")],
        nodes: [(name: "images", op: "read_images", params: (batch: 1)),
            (name: "key", op: "sum", inputs: ["images.keys"]),
            (name: "sum", op: "add", inputs: ["total", "key"])], outputs: ["sum"])"#;
    std::fs::write(folder.join("g.ron"), graph).unwrap();
    std::fs::create_dir(folder.join("photos")).unwrap();
    for name in ["a", "b", "c", "d"] {
        let mut file = std::fs::File::create(folder.join(format!("photos/{name}.png"))).unwrap();
        png::Encoder::new(&mut file, 1, 1).write_header().unwrap().write_image_data(&[9]).unwrap();
    }
    let run = |flags: &str| run(folder, &format!("--input images=photos --shard 1/2 {flags}"));
    run("--iterations 2 --out whole").unwrap();
    assert!(run("--checkpoint c").unwrap_err().contains("--checkpoint needs --save-state"));
    run("--iterations 1 --checkpoint c --save-state s").unwrap();
    assert!(run("--resume c").unwrap_err().contains("--resume needs --state"));
    run("--resume c --state s --out resumed").unwrap();
    let [whole, resumed] = ["whole", "resumed"]
        .map(|out| std::fs::read(folder.join(out).join("shard-1/sum.000001.npy")).unwrap());
    assert_eq!(whole, resumed);
    let unsharded = self::run(folder, "--input images=photos --checkpoint c --save-state s");
    assert!(unsharded.unwrap_err().contains("c.shard-1, of an earlier job"));
}

#[test]
fn a_run_stops_at_the_first_true_test_or_at_the_most() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let graph = r#"(state: [(name: "count", dtype: I32, shape: [], device: Gpu, next: "more")],
        nodes: [(name: "more", op: "add", backend: Gpu, inputs: ["count"], params: (scalar: 1)),
                (name: "done", op: "greater", backend: Gpu, inputs: ["more"], params: (scalar: 4))],
        outputs: ["done"])"#;
    std::fs::write(folder.join("g.ron"), graph).unwrap();
    for (flags, count) in [("--in-flight 4", 5), ("--test-every 4", 8), ("--iterations 3", 3)] {
        run(folder, &format!("--until done {flags} --out out{count} --save-state s")).unwrap();
        assert_eq!(folder.join(format!("out{count}")).read_dir().unwrap().count(), count);
        let saved = std::fs::read(folder.join("s")).unwrap();
        let saved = safetensors::SafeTensors::deserialize(&saved).unwrap();
        assert_eq!(saved.tensor("count").unwrap().data(), (count as i32).to_le_bytes());
    }
    let error = run(folder, "--until more --out never").unwrap_err();
    assert!(error.contains("no output `more`") && !folder.join("never").exists(), "{error}");
    assert!(run(folder, "--test-every 2").unwrap_err().contains("--until"));
}
