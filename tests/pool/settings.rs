//! Where settings come from, as `streamplan info` reports it.

use std::process::Output;

use streamplan::{ErrorKind, Pool};

use crate::support::{STREAMPLAN, Variables, clean, info, isolated, json, stderr, streamplan};

fn setting(output: &Output, name: &str) -> String {
    let about = &json(output)["settings"][name];
    format!("{} from {}", about["value"].as_str().unwrap(), about["origin"].as_str().unwrap())
}

#[test]
fn the_budget_comes_from_the_first_source_that_is_set() {
    let variables =
        [("STREAMPLAN_THREADS", "7"), ("RAYON_NUM_THREADS", " 6 "), ("OMP_NUM_THREADS", "5,2")];
    let budget = |variables, flags| setting(&info(variables, flags), "threads");
    assert_eq!(budget(&variables, &["--threads", "8"]), "8 from option");
    assert_eq!(budget(&variables, &[]), "7 from STREAMPLAN_THREADS");
    assert_eq!(budget(&variables[1..], &[]), "6 from RAYON_NUM_THREADS");
    assert_eq!(budget(&variables[2..], &[]), "5 from OMP_NUM_THREADS");
    let unset = [("STREAMPLAN_THREADS", ""), ("RAYON_NUM_THREADS", "0"), variables[2]];
    assert_eq!(budget(&unset, &[]), "5 from OMP_NUM_THREADS");
    let cpus = std::thread::available_parallelism().unwrap().get();
    assert_eq!(json(&info(&[], &[]))["threads"], cpus);
}

#[test]
fn torchruns_one_thread_is_passed_over_but_the_users_count_wins() {
    let budget = |more: Variables, flags| {
        let torchrun = [("TORCHELASTIC_RUN_ID", "none"), ("LOCAL_WORLD_SIZE", "1")];
        let variables = [&torchrun[..], &[("OMP_NUM_THREADS", "1")], more].concat();
        setting(&info(&variables, flags), "threads")
    };
    assert_eq!(budget(&[], &[]), setting(&info(&[], &[]), "threads"));
    assert_eq!(budget(&[("OMP_NUM_THREADS", "3")], &[]), "3 from OMP_NUM_THREADS");
    assert_eq!(budget(&[("RAYON_NUM_THREADS", "1")], &[]), "1 from RAYON_NUM_THREADS");
    assert_eq!(budget(&[("STREAMPLAN_THREADS", "1")], &[]), "1 from STREAMPLAN_THREADS");
    assert_eq!(budget(&[], &["--threads", "1"]), "1 from option");
    assert_eq!(budget(&[("TORCHELASTIC_RUN_ID", "")], &[]), "1 from OMP_NUM_THREADS");
}

#[test]
fn the_ranks_of_a_machine_share_its_cpus() {
    let cpus = std::thread::available_parallelism().unwrap().get();
    for name in ["LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"] {
        let shared = match cpus {
            1 => setting(&info(&[], &[]), "threads"),
            _ => format!("{} from share of the CPUs, by {name}", cpus / 2),
        };
        assert_eq!(setting(&info(&[(name, "2")], &[]), "threads"), shared);
        assert_eq!(json(&info(&[(name, "1")], &[]))["threads"], cpus);
        assert_eq!(json(&info(&[(name, "2"), ("OMP_NUM_THREADS", "5")], &[]))["threads"], 5);
        let refused = info(&[(name, "many")], &[]);
        assert_eq!(refused.status.code(), Some(1));
        assert!(stderr(&refused).contains(&format!("{name} is \"many\"")));
    }
}

#[test]
fn each_setting_has_a_variable_that_a_flag_overrules() {
    for (name, given, shown) in [
        ("step_threads", "2", "2"),
        ("loop_threads", "9", "4"),
        ("affinity", "GPU", "gpu"),
        ("parallel", "Never", "never"),
        ("tune_types", "f32, u8", "U8,F32"),
        ("tune_cores", "3", "3"),
        ("tuning_file", "a b/c.json", "a b/c.json"),
    ] {
        let variable = format!("STREAMPLAN_{}", name.to_uppercase());
        let output = info(&[(&variable, given)], &["--threads", "4"]);
        assert_eq!(setting(&output, name), format!("{shown} from {variable}"));
    }
    let output = info(&[("STREAMPLAN_PARALLEL", "never")], &["--parallel", "always"]);
    assert_eq!(setting(&output, "parallel"), "always from option");
}

#[test]
fn a_malformed_value_is_reported_by_name() {
    let counts = ["STREAMPLAN_THREADS", "OMP_NUM_THREADS", "STREAMPLAN_LOOP_THREADS"];
    let bad_counts = counts.into_iter().flat_map(|name| {
        ["0", "-1", "1.5", "1025", "99999999999999999999999", "2,x"].map(|value| (name, value))
    });
    let others = [
        "RAYON_NUM_THREADS",
        "STREAMPLAN_STEP_THREADS",
        "STREAMPLAN_AFFINITY",
        "STREAMPLAN_PARALLEL",
        "STREAMPLAN_TUNE_TYPES",
        "STREAMPLAN_TUNE_CORES",
    ];
    for (name, value) in bad_counts.chain(others.map(|name| (name, "many"))) {
        let output = info(&[(name, value)], &[]);
        assert_eq!(output.status.code(), Some(1), "{name}={value}");
        assert!(stderr(&output).contains(&format!("`{name}` is \"{value}\": expected")));
    }
    for flag in ["--threads=0", "--loop-threads=1025", "--affinity=near", "--parallel=yes"] {
        assert_eq!(info(&[], &[flag]).status.code(), Some(2), "{flag}");
    }
    let error = Pool::builder().threads(0).build().unwrap_err();
    assert_eq!(error.to_string(), "`threads` is 0: expected a whole number from 1 to 1024");
}

#[test]
fn the_shared_pool_reports_a_malformed_variable() {
    let variables = [("OMP_NUM_THREADS", "four")];
    isolated("settings::the_shared_pool_reports_a_malformed_variable", &variables, || {
        let error = Pool::shared().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Setting);
        assert!(error.to_string().contains("OMP_NUM_THREADS"));
    });
}

#[test]
#[ignore = "needs user namespaces and two CPUs"]
fn the_budget_keeps_within_a_cgroup_quota() {
    // Covers the cgroup files, in both versions, with a quota of one and a half CPUs.
    let script = r#"
        set -e
        mount -t tmpfs none /sys/fs/cgroup
        cut -d: -f3 /proc/self/cgroup | while read -r group; do
            v2=/sys/fs/cgroup$group v1=/sys/fs/cgroup/cpu$group
            mkdir -p "$v2" "$v1"
            echo cpu > "$v2/cgroup.controllers"
            echo 150000 100000 > "$v2/cpu.max"
            echo 150000 > "$v1/cpu.cfs_quota_us"
            echo 100000 > "$v1/cpu.cfs_period_us"
        done
        exec "$0" info --format json"#;
    let mut command = clean("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script]);
    let output = command.arg(STREAMPLAN).output().unwrap();
    assert_eq!(setting(&output, "threads"), "1 from cgroup quota");
}

#[test]
fn the_text_report_has_settings_and_the_machine() {
    let output = streamplan(&[("OMP_NUM_THREADS", "3")], &["info"]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains("\nthreads       3 (OMP_NUM_THREADS)\n"), "{text}");
    for row in ["\nvectors ", "\nCUDA driver ", "\nNVRTC "] {
        assert!(text.contains(row), "{text}");
    }
    let report = json(&info(&[], &[]));
    for library in [&report["cuda_driver"], &report["nvrtc"]] {
        assert!(library["found"].is_string() != library["why_absent"].is_string());
    }
}
