//! Shards, launchers and the flags for short batches and broken pictures.

use std::{fs, process::Command};

use crate::{BINARY, Job, assert_says, driver, ends_with};

const LAUNCHERS: [[&str; 3]; 3] = [
    ["RANK", "WORLD_SIZE", "LOCAL_RANK"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"],
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"],
];

/// Checks that three shards under `out` are, in turn, the epoch of an unsharded run.
fn assert_shards_make_the_whole(job: &Job) {
    ends_with(0, &mut job.run("--out whole"));
    let shards = [0, 1, 2].map(|index| job.labels(&format!("out/shard-{index}")).concat());
    assert_eq!(shards.each_ref().map(Vec::len), [4, 3, 3]);
    assert_eq!(shards.concat(), job.labels("whole").concat());
}

#[test]
fn each_launcher_gives_the_shard() {
    let job = Job::new(10);
    for (rank, [rank_name, size_name, _]) in LAUNCHERS.into_iter().enumerate() {
        let mut command = job.run("--shard auto --out out");
        let said = ends_with(0, command.env(rank_name, rank.to_string()).env(size_name, "3"));
        assert_eq!(said.matches(&format!("this is shard {rank}/3, from ")).count(), 1, "{said}");
        assert!(said.contains(&format!("{rank_name} and {size_name}")), "{said}");
    }
    assert_shards_make_the_whole(&job);
    assert_says(0, &mut job.run("--shard 1/3 --out given"), "shard 1/3, from --shard");
    assert_eq!(job.files("given/shard-1"), job.files("out/shard-1"));
}

#[test]
fn a_slurm_job_without_srun_reads_everything() {
    let job = Job::new(10);
    let salloc = [("SLURM_JOB_ID", "7"), ("SLURM_NTASKS", "4")];
    let sbatch = [("SLURM_PROCID", "0"), ("SLURM_NTASKS", "4")];
    for variables in [salloc, sbatch] {
        let said = ends_with(0, job.run("--shard auto").envs(variables));
        for words in ["shard 0/1", "`srun`", ": 10 pictures"] {
            assert!(said.contains(words), "{said}");
        }
    }
}

#[test]
fn every_shard_warns_if_their_batch_counts_differ() {
    // Shares of 4, 3 and 3 pictures, in batches of three.
    let job = Job::new(10);
    for index in [0, 2] {
        let said = |flags| ends_with(0, &mut job.run(&format!("--shard {index}/3 {flags}")));
        assert!(said("").contains("(2 against 1)") && said("").contains("`--equal-shards`"));
        assert!(!said("--equal-shards").contains("warning"));
        assert!(!said("--last-batch drop").contains("warning"));
    }
    // Shares of 3, 3, 2 and 2.
    assert_says(0, &mut job.run("--shard 0/4 --last-batch drop"), "(1 against 0)");
    assert!(!ends_with(0, &mut job.run("--shard 0/4")).contains("warning"));
}

#[test]
fn the_local_rank_picks_the_gpu() {
    let job = Job::new(4);
    for (names, (local_rank, gpu)) in LAUNCHERS.into_iter().zip([("1", 1), ("0", 0), ("3", 1)]) {
        let mut command = job.run("--shard auto --device auto");
        command.envs(names.into_iter().zip(["3", "4", local_rank]));
        assert_says(0, driver::for_child(&mut command, "devices 2"), &format!("cuda:{gpu}"));
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn mpirun_shares_out_an_epoch() {
    let job = Job::new(10);
    let launch = |flags| {
        let mut mpirun = Command::new("mpirun");
        // Containers often run as root, on fewer than three cores.
        mpirun.args(["--allow-run-as-root", "--oversubscribe"]);
        mpirun.args(["--bind-to", "none", "-n", "3", BINARY]);
        ends_with(0, &mut job.add_run(mpirun, flags));
    };
    launch("--shard auto --out out --checkpoint state.ron --preview sheet.png");
    assert_shards_make_the_whole(&job);
    assert!((0..3).all(|index| job.path(format!("sheet.shard-{index}.png")).exists()));
    launch("--shard auto --out second --resume state.ron");
    let mut labels =
        [0, 1, 2].map(|index| job.labels(&format!("second/shard-{index}"))).concat().concat();
    labels.sort_unstable();
    assert!(labels.into_iter().eq(0..10));
    assert!(job.path("second/shard-0/batch.000002.npy").exists());
}

#[test]
fn a_bad_shard_is_named() {
    let job = Job::new(1);
    assert_says(2, &mut job.run("--shard 4/4"), "no shard 4/4");
    assert_says(2, &mut job.run("--shard one"), "write I/N");
    assert_says(1, job.run("--shard auto").env("RANK", "x"), "RANK is \"x\"");
    assert_eq!(ends_with(0, &mut job.run("--shard auto")).matches("shard 0/1").count(), 1);
}

#[test]
fn an_empty_shard_ends_at_once() {
    let job = Job::new(2);
    for flags in ["--shard 2/3 --out out", "--shard 2/3 --out out --iterations 5"] {
        assert_says(0, &mut job.run(flags), "leave shard 2/3 no batch");
        assert!(job.files("out/shard-2").is_empty());
    }
    ends_with(0, &mut job.run("--shard 2/3 --out out --equal-shards"));
    assert_eq!(job.labels("out/shard-2").concat().len(), 1);
}

#[test]
fn the_flag_decides_the_last_batch() {
    let job = Job::new(4);
    for (how, sizes) in [("partial", &[3, 1][..]), ("pad", &[3, 3]), ("drop", &[3])] {
        ends_with(0, &mut job.run(&format!("--last-batch {how} --out {how}")));
        assert_eq!(job.labels(how).iter().map(Vec::len).collect::<Vec<_>>(), sizes);
    }
}

#[test]
fn a_broken_picture_fails_the_run_or_is_skipped_and_counted_once() {
    let job = Job::new(6);
    fs::write(job.path("photos/02/picture.png"), "").unwrap();
    assert_says(1, &mut job.run(""), "photos/02/picture.png");
    let said = ends_with(0, &mut job.run("--skip-broken --iterations 4 --out out"));
    assert!(said.contains("skipped 1 broken") && said.matches("photos/02").count() == 1, "{said}");
    let mut labels = job.labels("out").concat();
    labels.sort_unstable();
    assert_eq!(labels, [0, 0, 1, 1, 3, 3, 4, 4, 5, 5]);
}
