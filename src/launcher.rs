//! What torchrun, Open MPI and Slurm's `srun` tell a process about its place in a job.

use std::ffi::OsString;

#[cfg(target_os = "linux")]
use rustix::process::Pid;

use crate::{Error, ErrorKind, Result};

/// The variables in which a launcher describes a process.
struct Launcher {
    name: &'static str,
    rank: &'static str,
    /// The first that is set counts.
    sizes: &'static [&'static str],
    local_rank: &'static str,
    local_size: &'static str,
}

const TORCHRUN: Launcher = Launcher {
    name: "torchrun",
    rank: "RANK",
    sizes: &["WORLD_SIZE"],
    local_rank: "LOCAL_RANK",
    local_size: "LOCAL_WORLD_SIZE",
};

const OPEN_MPI: Launcher = Launcher {
    name: "Open MPI",
    rank: "OMPI_COMM_WORLD_RANK",
    sizes: &["OMPI_COMM_WORLD_SIZE"],
    local_rank: "OMPI_COMM_WORLD_LOCAL_RANK",
    local_size: "OMPI_COMM_WORLD_LOCAL_SIZE",
};

const SLURM: Launcher = Launcher {
    name: "Slurm",
    rank: "SLURM_PROCID",
    sizes: &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"],
    local_rank: "SLURM_LOCALID",
    local_size: "SLURM_STEP_TASKS_PER_NODE",
};

/// Slurm gives higher step ids to batch scripts and to the shell of `salloc`.
const LAST_NORMAL_STEP_ID: usize = 0xffff_fff0;

/// A process's place among all the processes of its job.
pub(crate) struct Rank {
    pub index: usize,
    pub count: usize,
    pub local: Option<usize>,
    /// The launcher and the variables that say so, in words.
    pub origin: String,
}

/// How many of a job's processes run on this machine.
pub(crate) struct LocalSize {
    pub ranks: usize,
    pub variable: &'static str,
}

/// A process's environment, as a function from names to values.
pub(crate) struct Variables<'a>(pub &'a dyn Fn(&str) -> Option<OsString>);

impl Variables<'_> {
    /// `None` for a process that no launcher started.
    pub fn rank(&self) -> Result<Option<Rank>> {
        // Innermost first: torchrun and mpirun often run in a Slurm job, and inherit its variables.
        for launcher in [TORCHRUN, OPEN_MPI] {
            if let Some(rank) = self.rank_from(&launcher)? {
                return Ok(Some(rank));
            }
        }
        if self.is_slurm_task()? { self.rank_from(&SLURM) } else { Ok(None) }
    }

    /// `None` where no launcher tells.
    pub fn local_size(&self) -> Result<Option<LocalSize>> {
        for Launcher { local_size: variable, .. } in [TORCHRUN, OPEN_MPI] {
            match self.number(variable)? {
                Some(0) => return Err(refusal(format!("{variable} is 0, but must be at least 1"))),
                Some(ranks) => return Ok(Some(LocalSize { ranks, variable })),
                None => {}
            }
        }
        let variable = SLURM.local_size;
        let Some(list) = self.text(variable) else { return Ok(None) };
        if self.number("SLURM_STEP_ID")?.is_some_and(|step| step > LAST_NORMAL_STEP_ID) {
            return Ok(None);
        }
        let node = self.number("SLURM_NODEID")?.unwrap_or(0);
        let ranks = tasks_on_node(&list, node).ok_or_else(|| {
            refusal(format!("{variable} is {list:?}, which gives node {node} no count of tasks"))
        })?;
        Ok(Some(LocalSize { ranks, variable }))
    }

    pub fn is_under_torchrun(&self) -> bool {
        self.text("TORCHELASTIC_RUN_ID").is_some()
    }

    pub fn is_in_slurm_job(&self) -> bool {
        self.text("SLURM_JOB_ID").is_some() || self.text(SLURM.rank).is_some()
    }

    /// Whether `srun` started this process. A batch script also has `SLURM_PROCID`, which is 0, and
    /// `SLURM_NTASKS`, but it runs once: nothing would read the other shards.
    fn is_slurm_task(&self) -> Result<bool> {
        if let Some(step) = self.number("SLURM_STEP_ID")? {
            return Ok(step <= LAST_NORMAL_STEP_ID);
        }
        let is_later_task = self.number(SLURM.rank)?.is_some_and(|rank| rank > 0);
        Ok(is_later_task || self.text("SLURM_STEP_NUM_TASKS").is_some())
    }

    fn rank_from(&self, launcher: &Launcher) -> Result<Option<Rank>> {
        let Launcher { name, rank, sizes, local_rank, .. } = *launcher;
        let Some(index) = self.number(rank)? else { return Ok(None) };
        for size in sizes {
            let Some(count) = self.number(size)? else { continue };
            if index >= count {
                let message = format!("{rank} is {index}, but must be less than {size}, {count}");
                return Err(refusal(message));
            }
            let origin = format!("{name}'s {rank} and {size}");
            return Ok(Some(Rank { index, count, local: self.number(local_rank)?, origin }));
        }
        Err(refusal(format!("{rank} is set, but {} is not", sizes[sizes.len() - 1])))
    }

    /// An empty variable counts as unset.
    fn text(&self, name: &str) -> Option<String> {
        let value = (self.0)(name).filter(|value| !value.is_empty())?;
        Some(value.to_string_lossy().into_owned())
    }

    fn number(&self, name: &str) -> Result<Option<usize>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        match text.trim().parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => Err(refusal(format!("{name} is {text:?}, which is no count or rank"))),
        }
    }
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::Setting, message)
}

/// Reads Slurm's list of counts, in which `2(x3),1` gives nodes 0 to 2 two tasks and node 3 one.
fn tasks_on_node(list: &str, mut node: usize) -> Option<usize> {
    for item in list.trim().split(',') {
        let (tasks, nodes) = match item.split_once("(x") {
            Some((tasks, nodes)) => (tasks, nodes.strip_suffix(')')?.parse().ok()?),
            None => (item, 1),
        };
        if node < nodes {
            return tasks.parse().ok().filter(|&tasks| tasks > 0);
        }
        node -= nodes;
    }
    None
}

/// The launcher's own process: from `process` up through its ancestors, the first that was started
/// without `variable`. Those on the way are the rank's wrappers, such as a shell script.
#[cfg(target_os = "linux")]
pub(crate) fn find_process(mut process: Pid, variable: &str) -> Option<Pid> {
    let entry_start = format!("{variable}=");
    loop {
        let folder = format!("/proc/{}", process.as_raw_nonzero());
        // Another user's process, such as Slurm's daemon, cannot be read, and is no wrapper.
        let environment = std::fs::read(format!("{folder}/environ")).unwrap_or_default();
        let mut entries = environment.split(|&byte| byte == 0);
        if !entries.any(|entry| entry.starts_with(entry_start.as_bytes())) {
            return Some(process);
        }
        let status = std::fs::read_to_string(format!("{folder}/status")).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        process = Pid::from_raw(parent.trim().parse().ok()?)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SRUN: &str = "SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_LOCALID=0";
    const SBATCH: &str = "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_LOCALID=0";

    /// What `ask` finds among variables written as `A=1 B=2`: an answer, "none" or an error.
    fn under(variables: &str, ask: fn(&Variables) -> Result<Option<String>>) -> String {
        let lookup = |name: &str| {
            let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|&(key, _)| key == name).map(|(_, value)| value.into())
        };
        match ask(&Variables(&lookup)) {
            Ok(answer) => answer.unwrap_or("none".into()),
            Err(error) => error.to_string(),
        }
    }

    fn rank(variables: &str) -> String {
        under(variables, |it| {
            Ok(it.rank()?.map(|rank| format!("{}/{} {:?}", rank.index, rank.count, rank.local)))
        })
    }

    fn local_size(variables: &str) -> String {
        under(variables, |it| Ok(it.local_size()?.map(|size| size.ranks.to_string())))
    }

    #[test]
    fn the_innermost_launcher_counts() {
        let mpi = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_RANK=2";
        assert_eq!(rank(""), "none");
        assert_eq!(rank(&format!("{SRUN} RANK=")), "1/2 Some(0)");
        assert_eq!(rank(&format!("{SRUN} SLURM_STEP_NUM_TASKS=4")), "1/4 Some(0)");
        assert_eq!(rank(&format!("{SRUN} {mpi}")), "2/3 Some(2)");
        assert_eq!(rank(&format!("{SBATCH} {mpi}")), "2/3 Some(2)");
        assert_eq!(rank(&format!("{SRUN} {mpi} RANK=5 WORLD_SIZE=8 LOCAL_RANK=1")), "5/8 Some(1)");
    }

    #[test]
    fn only_a_task_of_a_slurm_step_has_a_rank() {
        assert_eq!(rank(SBATCH), "none");
        assert_eq!(rank("SLURM_JOB_ID=7 SLURM_PROCID=0"), "none");
        assert_eq!(rank(&format!("{SBATCH} SLURM_STEP_ID=4294967290")), "none");
        assert_eq!(rank(&format!("{SBATCH} SLURM_STEP_ID=0")), "0/4 Some(0)");
        assert_eq!(rank(&format!("{SBATCH} SLURM_STEP_NUM_TASKS=2")), "0/2 Some(0)");
    }

    #[test]
    fn each_launcher_gives_the_ranks_on_this_machine() {
        let slurm = "SLURM_STEP_TASKS_PER_NODE=4,2(x3),1";
        let on_node = |node| local_size(&format!("{slurm} SLURM_NODEID={node}"));
        assert_eq!([0, 1, 3, 4].map(on_node), ["4", "2", "2", "1"]);
        assert!(on_node(5).ends_with("gives node 5 no count of tasks"));
        assert_eq!(local_size(&format!("{slurm} OMPI_COMM_WORLD_LOCAL_SIZE=3")), "3");
        assert_eq!(local_size(&format!("{slurm} LOCAL_WORLD_SIZE=8")), "8");
        assert_eq!(local_size(&format!("{SBATCH} SLURM_TASKS_PER_NODE=4")), "none");
    }

    #[test]
    fn malformed_variables_are_named() {
        assert_eq!(rank("RANK=-1 WORLD_SIZE=2"), "RANK is \"-1\", which is no count or rank");
        assert_eq!(rank("SLURM_PROCID=1"), "SLURM_PROCID is set, but SLURM_NTASKS is not");
        assert_eq!(rank("RANK=2 WORLD_SIZE=2"), "RANK is 2, but must be less than WORLD_SIZE, 2");
        assert!(rank("RANK=0 WORLD_SIZE=2 LOCAL_RANK=x").starts_with("LOCAL_RANK is \"x\""));
        assert!(local_size("LOCAL_WORLD_SIZE=0").starts_with("LOCAL_WORLD_SIZE is 0"));
        for list in ["0", "2(x", "two"] {
            let error = local_size(&format!("SLURM_STEP_TASKS_PER_NODE={list}"));
            assert!(error.starts_with("SLURM_STEP_TASKS_PER_NODE is"), "{error}");
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_launcher_is_found_behind_a_wrapper() {
        use std::{
            io::Read,
            process::{Command, Stdio},
        };

        let mut command = Command::new("sh");
        command.args(["-c", "echo; read line"]).env("RANKS_IN_THIS_TEST", "2");
        let mut wrapper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        // Its environment is in place once it speaks.
        wrapper.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let found = find_process(Pid::from_child(&wrapper), "RANKS_IN_THIS_TEST");
        wrapper.wait().unwrap();
        assert_eq!(found, Some(rustix::process::getpid()));
    }
}
