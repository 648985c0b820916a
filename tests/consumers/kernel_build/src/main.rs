//! Embeds a plan whose kernel the build script compiled.

fn main() -> streamplan::Result<()> {
    assert!(streamplan::include_plan!("graph")?.to_ron().contains(".entry saxpy"));
    Ok(())
}
