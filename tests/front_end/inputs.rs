//! The files of `run --input`.

use std::fs;

use streamplan::Scope;

use crate::{assert_says, commands::Project, mistakes::project};

#[test]
fn any_byte_but_zero_is_one_true() {
    let (project, scope) = (Project::new(), Scope::new());
    let graph = r#"(inputs: [(name: "x", dtype: Bool, shape: [4])],
        nodes: [(name: "y", op: "sum", backend: Cpu, inputs: ["x"])], outputs: ["y"])"#;
    project.write("t.ron", graph);
    scope.tensor(&[4], &[0_u8, 1, 2, 255]).unwrap().save_npy(project.path("x.npy")).unwrap();
    project.run("run t.ron --device cpu --input x=x.npy --out o", 0);
    let sum = scope.load_npy(project.path("o/y.000000.npy")).unwrap();
    assert_eq!(sum.to_vec::<i64>().unwrap(), [3]);
}

/// The file is sparse, and far larger than the memory that the command may have.
#[cfg(target_os = "linux")]
#[test]
fn a_file_of_the_wrong_shape_is_refused_by_its_header() {
    let project = project();
    let header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (2000000000,), }\n";
    let start = [&b"\x93NUMPY\x01\x00"[..], &[header.len() as u8, 0], header].concat();
    fs::write(project.path("big.npy"), &start).unwrap();
    let file = fs::File::options().write(true).open(project.path("big.npy")).unwrap();
    file.set_len(start.len() as u64 + 8_000_000_000).unwrap();
    let output = std::process::Command::new("sh")
        .args(["-c", r#"ulimit -v 2000000 && exec "$0" "$@""#, env!("CARGO_BIN_EXE_streamplan")])
        .args("run t.ron --device cpu --threads 1 --input x=big.npy".split(' '))
        .current_dir(project.path(""))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_says(said, "the plan takes F32[2, 3], not F32[2000000000] as in big.npy");
}

#[test]
fn a_binary_file_is_not_read_as_a_graph() {
    let project = project();
    assert_says(project.run("check y.000000.npy", 1).err, "it is not a text file");
}
