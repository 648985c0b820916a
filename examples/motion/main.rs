//! A live pipeline: a tracker answers for every frame at once, while a slow detector runs beside it,
//! and only when something moves.
//!
//! The frames show a patch of one sample photo that crosses another, and rests now and then.

use std::{
    thread,
    time::{Duration, Instant},
};

use streamplan::{
    BoxError, CompileOptions, Graph, HostStep, ImageFolder, Inputs, OwnedTensor, Runtime, Weights,
};

/// As in `graph.ron`.
const SIDE: usize = 192;
const PATCH: usize = 32;
const FRAMES: usize = 24;
const PERIOD: Duration = Duration::from_millis(33);

fn main() -> Result<(), BoxError> {
    let (scene, patch) = photos()?;
    let plan = Graph::parse(include_str!("graph.ron"))?.compile(&CompileOptions::new())?;
    let weights = Weights::new().tensor("template", &OwnedTensor::new(&[PATCH, PATCH], &patch)?);
    // A frame keeps its slot until the detector is done with it.
    let builder = Runtime::builder(&plan).in_flight(4);
    let mut runtime = builder.weights(&weights).host_fn("motion.detect", detect).build()?;

    let start = Instant::now();
    for frame in 0..FRAMES {
        thread::sleep((PERIOD * frame as u32).saturating_sub(start.elapsed()));
        // A camera would write into this buffer, which is uploaded from where it is.
        let mut buffer = runtime.input_buffer("frame", &[SIDE, SIDE])?;
        draw(buffer.as_mut_slice()?, &scene, &patch, corner(frame));
        let taken = Instant::now();
        let submitted = runtime.submit_latest(Inputs::new().buffer("frame", buffer))?;
        if let Some(dropped) = submitted.dropped {
            println!("frame {dropped}: dropped");
        }
        match runtime.output(submitted.iteration, "track", PERIOD)? {
            Some(track) => {
                let (track, latency) = (track.as_slice::<f32>()?, taken.elapsed());
                println!("frame {frame}: tracked at {track:.0?} after {latency:.1?}");
            }
            None => println!("frame {frame}: the tracker is late"),
        }
        while let Some(outputs) = runtime.try_receive() {
            report(&outputs?)?;
        }
    }
    while let Some(outputs) = runtime.receive() {
        report(&outputs?)?;
    }
    Ok(())
}

fn report(outputs: &streamplan::Outputs) -> Result<(), BoxError> {
    let (frame, found) = (outputs.iteration(), outputs.get("detection")?.to_vec::<i32>()?);
    println!("frame {frame}: detected at {found:?}");
    assert_eq!(found, corner(frame as usize).map(|at| (at + PATCH / 2) as i32));
    Ok(())
}

/// Finds the middle of the template in the frame, by trying every second row and column.
fn detect(step: &HostStep) -> Result<(), BoxError> {
    let (frame, template) = (step.input::<u8>(0)?, step.input::<u8>(1)?);
    let mut best = (u32::MAX, 0, 0);
    for top in (0..=SIDE - PATCH).step_by(2) {
        for left in (0..=SIDE - PATCH).step_by(2) {
            let mut distance = 0;
            for (row, wanted) in template.chunks(PATCH).enumerate() {
                let seen = frame[(top + row) * SIDE + left..].iter().zip(wanted);
                distance += seen.map(|(a, &b)| u32::from(a.abs_diff(b))).sum::<u32>();
                if distance > best.0 {
                    break;
                }
            }
            best = best.min((distance, top, left));
        }
    }
    step.output(0)?.copy_from_slice(&[best.1, best.2].map(|at| (at + PATCH / 2) as i32));
    Ok(())
}

/// Where the patch is. It moves for four frames, then rests for four.
fn corner(frame: usize) -> [usize; 2] {
    let moves = frame / 8 * 4 + (frame % 8).min(4);
    [20 + 6 * moves, 10 + 10 * moves]
}

fn draw(frame: &mut [u8], scene: &[u8], patch: &[u8], [top, left]: [usize; 2]) {
    frame.copy_from_slice(scene);
    for (row, pixels) in patch.chunks(PATCH).enumerate() {
        frame[(top + row) * SIDE + left..][..PATCH].copy_from_slice(pixels);
    }
}

/// The green of the last sample photo, and of a part of the first.
fn photos() -> Result<(Vec<u8>, Vec<u8>), BoxError> {
    let graph = Graph::parse(&format!(
        r#"(nodes: [(name: "photos", op: "read_images", backend: Cpu, params: (batch: 8)),
                    (name: "small", op: "resize", backend: Cpu, inputs: ["photos"], params: (size: [{SIDE}, {SIDE}]))],
            outputs: ["small"])"#
    ))?;
    let folder = ImageFolder::new(concat!(env!("CARGO_MANIFEST_DIR"), "/plans/photos"));
    let plan = graph.compile(&CompileOptions::new())?;
    let outputs = Runtime::builder(&plan).source("photos", folder).build()?.run(Inputs::new())?;
    let green: Vec<u8> = outputs.get("small")?.to_vec()?.into_iter().skip(1).step_by(3).collect();
    let rows = green.chunks(SIDE).skip(SIDE / 2).take(PATCH);
    let patch = rows.flat_map(|row| &row[PATCH / 2..][..PATCH]).copied().collect();
    Ok((green[green.len() - SIDE * SIDE..].to_vec(), patch))
}
