//! `streamplan inspect`.

use std::process::ExitCode;

use crate::common::{self, PlanArgs};

/// Show a plan's steps, streams, waits and memory, as text or as a picture
#[derive(clap::Args)]
#[command(after_help = "Examples:
  streamplan inspect plans/fork_join.ron
  streamplan inspect plans/imagenet.ron --format snapshot --by-node
  streamplan inspect plans/multicrop.ron --format html > plan.html")]
pub struct Args {
    /// The form of the result
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    format: Format,
    /// List the steps in the graph's order, each with what it follows and waits for
    #[arg(long)]
    by_node: bool,
    /// Leave offsets out of the text listing
    #[arg(long)]
    no_offsets: bool,
    /// Leave costs out of the text listing
    #[arg(long)]
    no_costs: bool,
    #[command(flatten)]
    plan: PlanArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Each stream's steps and waits, then the plan's figures
    Text,
    /// The listing alone, without offsets, costs or stream numbers
    Snapshot,
    /// The whole plan, for other tools
    Json,
    /// The graph, for Graphviz
    Dot,
    /// A picture of the graph
    Svg,
    /// An offline page with the graph, a timeline and a map of memory
    Html,
}

pub fn run(args: Args) -> crate::Outcome {
    if args.by_node && !matches!(args.format, Format::Text | Format::Snapshot) {
        common::note("error: --by-node is a form of the formats text and snapshot");
        return Ok(ExitCode::from(common::USAGE));
    }
    let plan = args.plan.plan()?;
    match args.format {
        Format::Text => {
            let listing = plan
                .listing()
                .offsets(!args.no_offsets)
                .costs(!args.no_costs)
                .by_node(args.by_node);
            common::print_line(format_args!("{listing}\n{}", plan.report()))?;
        }
        Format::Snapshot => common::print(plan.snapshot().by_node(args.by_node))?,
        Format::Json => common::print_line(plan.to_json())?,
        Format::Dot => common::print(plan.to_dot())?,
        Format::Svg => common::print(plan.to_svg()?)?,
        Format::Html => common::print(plan.to_html()?)?,
    }
    Ok(ExitCode::SUCCESS)
}
