//! Which checkpoint the command takes when the number of shards changes.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use crate::{Job, assert_says, ends_with};

/// Runs each shard in turn, or one process without `--shard` for 0, and returns their labels.
fn run_all(job: &Job, shards: usize, flags: &str) -> Vec<i64> {
    let _ = fs::remove_dir_all(job.path("out"));
    if shards == 0 {
        ends_with(0, &mut job.run(&format!("--out out {flags}")));
        return job.labels("out").concat();
    }
    let labels = |shard| {
        ends_with(0, &mut job.run(&format!("--out out --shard {shard}/{shards} {flags}")));
        job.labels(&format!("out/shard-{shard}")).concat()
    };
    (0..shards).flat_map(labels).collect()
}

#[test]
fn shards_that_stopped_apart_are_refused_unless_one_is_named() {
    let job = Job::new(20);
    for shard in ["0/2 --iterations 3", "1/2 --iterations 1"] {
        ends_with(0, &mut job.run(&format!("--checkpoint k.ron --shard {shard}")));
    }
    for shard in ["", "--shard 0/3", "--shard 2/3"] {
        let wanted = "k.shard-1.ron did not stop at the same place as k.shard-0.ron";
        assert_says(1, &mut job.run(&format!("--resume k.ron {shard}")), wanted);
    }
    assert_eq!(run_all(&job, 3, "--resume k.shard-1.ron").len(), 14);
    assert_eq!(run_all(&job, 2, "--resume k.ron").len(), 8);
}

#[test]
fn a_short_or_empty_shard_ends_with_the_others() {
    for pictures in [10, 2] {
        let job = Job::new(pictures);
        // Its last file is left over, and is not of the next job.
        run_all(&job, 4, "--iterations 1 --seed 1 --checkpoint k.ron");
        run_all(&job, 3, "--checkpoint k.ron");
        assert_eq!(run_all(&job, 2, "--resume k.ron").len(), pictures);
    }
}

#[test]
fn progress_decides_between_files_whatever_their_times() {
    for (counts, iterations) in [
        ([0, 2, 2, 0], 1),
        ([2, 0, 0, 2], 1),
        ([4, 2, 2, 4], 1),
        ([0, 2, 2, 3], 1),
        ([0, 2, 2, 0], 5),
    ] {
        let job = Job::new(30);
        let mut labels = run_all(&job, counts[0], "--iterations 1 --checkpoint k.ron");
        labels.extend(run_all(&job, counts[1], "--iterations 1 --resume k.ron --checkpoint j.ron"));
        let flags = format!("--iterations {iterations} --resume j.ron --checkpoint k.ron");
        labels.extend(run_all(&job, counts[2], &flags));
        let stale = if counts[0] == 0 { "k.ron" } else { "k.shard-1.ron" };
        let stale = File::options().write(true).open(job.path(stale)).unwrap();
        stale.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
        labels.extend(run_all(&job, counts[3], "--resume k.ron"));
        labels.sort_unstable();
        let epochs = if iterations == 1 { 1 } else { 2 };
        assert!(labels.into_iter().eq((0..30 * epochs).map(|it| it / epochs)), "{counts:?}");
    }
}

#[test]
fn a_fresh_job_sets_aside_one_that_was_sharded_the_other_way() {
    for (old, new, left) in [(0, 2, [8, 17]), (3, 0, [14, 11])] {
        let job = Job::new(20);
        run_all(&job, old, "--iterations 1 --checkpoint k.ron");
        run_all(&job, new, "--iterations 2 --checkpoint k.ron");
        run_all(&job, new, "--iterations 0 --resume k.ron --checkpoint k.ron");
        let (kept, aside) = ("--resume k.ron", "--resume k.earlier-1.ron");
        assert_eq!([kept, aside].map(|flags| run_all(&job, old, flags).len()), left);
        // What was set aside is never replaced.
        run_all(&job, old, "--iterations 3 --checkpoint k.ron");
        assert_eq!(run_all(&job, old, aside).len(), left[1]);
        assert_eq!(run_all(&job, new, "--resume k.earlier-2.ron").len(), left[0]);
    }
}

#[test]
fn unrelated_jobs_under_one_name_are_resumed_with_a_warning() {
    let job = Job::new(20);
    run_all(&job, 0, "--iterations 1 --checkpoint j.ron");
    run_all(&job, 2, "--iterations 2 --checkpoint k.ron");
    fs::rename(job.path("j.ron"), job.path("k.ron")).unwrap();
    assert_says(0, &mut job.run("--resume k.ron"), "that of k.ron, which may be the earlier");
    assert_eq!(run_all(&job, 0, "--resume k.ron").len(), 17);
    assert_eq!(run_all(&job, 2, "--resume k.ron").len(), 8);
    let wanted = "k.ron and k.shard-0.ron are of different jobs";
    assert_says(1, &mut job.run("--shard 2/3 --resume k.ron"), wanted);
    fs::remove_file(job.path("k.shard-0.ron")).unwrap();
    assert_says(0, &mut job.run("--shard 1/2 --resume k.ron"), ": 4 pictures");
}

#[test]
fn another_count_needs_another_name() {
    let job = Job::new(20);
    run_all(&job, 0, "--iterations 1 --checkpoint one.ron");
    run_all(&job, 2, "--iterations 1 --checkpoint two.ron");
    for flags in [
        "--shard 1/2 --resume one.ron --checkpoint one.ron",
        "--shard 0/3 --resume two.ron --checkpoint ./two.ron",
        "--shard 2/3 --resume two.shard-1.ron --checkpoint two.ron",
        "--resume two.ron --checkpoint two.ron",
    ] {
        assert_says(1, &mut job.run(flags), "give --checkpoint another name");
    }
    assert_eq!(run_all(&job, 2, "--resume two.ron --checkpoint two.ron").len(), 14);
}
