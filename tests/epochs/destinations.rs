//! What a run writes changes neither its data nor the meaning of its checkpoint.

use std::fs;

use streamplan::Checkpoint;

use crate::{Job, assert_says, ends_with};

#[test]
fn outputs_do_not_become_a_class() {
    let job = Job::new(4);
    for flags in ["photos/batches", "photos/a/b", "./photos/../photos/b", "photos --shard 0/2"] {
        assert_says(1, &mut job.run(&format!("--out {flags}")), "each subfolder is a class");
    }
    ends_with(0, &mut job.run("--out photos/.batches"));
    ends_with(0, &mut job.run("--out photos/new/../../batches"));
    // Inside a class, results shift no label and are no pictures.
    for flags in ["--checkpoint k.ron", "--resume k.ron", "--shard 0/1"] {
        assert_says(0, &mut job.run(&format!("--out photos/01/batches {flags}")), ": 4 pictures");
    }
    ends_with(0, &mut job.run("--classes classes.txt"));
    assert_eq!(fs::read_to_string(job.path("classes.txt")).unwrap(), "00\n01\n02\n03\n");
    // Without classes there is no label to shift.
    for _ in 0..2 {
        ends_with(0, &mut job.run("--input images=photos/00 --out photos/00/batches"));
    }
}

#[test]
fn a_preview_does_not_become_a_picture() {
    let job = Job::new(4);
    for flags in ["--preview photos/sheet.png", "--preview photos/01/sheet", "--trace photos/t.jpg"]
    {
        assert_says(1, &mut job.run(flags), "a later run would take");
    }
    ends_with(0, &mut job.run("--preview photos/.sheet.png"));
}

#[cfg(unix)]
#[test]
fn data_behind_links_is_data() {
    let job = Job::new(4);
    let link = |target, name| std::os::unix::fs::symlink(target, job.path(name)).unwrap();
    link("photos", "alias");
    fs::rename(job.path("photos/01"), job.path("elsewhere")).unwrap();
    link("../elsewhere", "photos/01");
    fs::rename(job.path("photos/02/picture.png"), job.path("real.png")).unwrap();
    link("../../real.png", "photos/02/linked.png");
    fs::write(job.path("list.txt"), "photos/02/linked.png 0\n").unwrap();
    for (flags, words) in [
        ("--out alias/batches", "each subfolder is a class"),
        ("--input images=alias --out photos/batches", "each subfolder is a class"),
        ("--preview elsewhere/sheet.png", "a later run would take"),
        ("--trace elsewhere/picture.png", "would replace"),
        ("--preview real.png", "would replace"),
        ("--input images=list.txt --preview real.png", "would replace"),
    ] {
        assert_says(1, &mut job.run(flags), words);
    }
}

#[cfg(unix)]
#[test]
fn a_run_that_is_killed_leaves_no_place_of_an_earlier_one() {
    let job = Job::new(4);
    ends_with(0, &mut job.run("--iterations 9 --checkpoint k.ron"));
    // Opening a pipe blocks, which holds the run in its second iteration.
    fs::create_dir(job.path("out")).unwrap();
    ends_with(0, std::process::Command::new("mkfifo").arg(job.path("out/labels.000001.npy")));
    let mut run = job.run("--iterations 9 --checkpoint k.ron --out out").spawn().unwrap();
    while !job.path("out/labels.000000.npy").exists() && run.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    assert!(Checkpoint::load(job.path("k.ron")).unwrap().next_iteration() <= 1);
}

#[test]
fn a_run_with_state_that_fails_leaves_no_place_of_an_earlier_one() {
    let job = Job::new(4);
    let state = r#"state: [(name: "s", dtype: F32, shape: [1], next: "s")], nodes:"#;
    fs::write(job.path("graph.ron"), crate::folder::GRAPH.replacen("nodes:", state, 1)).unwrap();
    let flags = "--checkpoint k.ron --save-state s.safetensors";
    ends_with(0, &mut job.run(flags));
    fs::write(job.path("photos/00/picture.png"), "broken").unwrap();
    let resumed = format!("{flags} --resume k.ron --state s.safetensors");
    assert_says(1, &mut job.run(&resumed), "picture.png");
    assert!(job.path("k.ron").exists());
    assert_says(1, &mut job.run(flags), "picture.png");
    assert!(!job.path("k.ron").exists());
}

#[test]
fn an_earlier_job_that_would_outrank_this_one_is_named() {
    let job = Job::new(9);
    ends_with(0, &mut job.run("--iterations 1 --checkpoint one.ron"));
    ends_with(0, &mut job.run("--shard 0/2 --resume one.ron --checkpoint k.ron"));
    assert_says(0, &mut job.run("--checkpoint k.ron"), "k.shard-0.ron is of an earlier job");
}

#[cfg(unix)]
#[test]
fn a_private_file_stays_private() {
    use std::os::unix::fs::PermissionsExt;

    let job = Job::new(4);
    for flag in ["--classes", "--preview", "--checkpoint", "--trace"] {
        fs::write(job.path("mine"), "").unwrap();
        fs::set_permissions(job.path("mine"), fs::Permissions::from_mode(0o600)).unwrap();
        ends_with(0, &mut job.run(&format!("{flag} mine")));
        let written = job.path("mine").metadata().unwrap();
        assert!(written.len() > 0 && written.permissions().mode() & 0o777 == 0o600, "{flag}");
    }
}
