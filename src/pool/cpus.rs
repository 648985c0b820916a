//! Sets of CPUs, which are written as lists such as `0-3,8`.

use std::{collections::BTreeSet, fmt};

/// Linux can be built for no more CPUs than this.
pub(super) const MOST_CPUS: usize = 8192;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Cpus(pub BTreeSet<usize>);

impl Cpus {
    /// Reads the list format of `taskset` and sysfs. An empty list is an empty set.
    pub fn parse(list: &str) -> Option<Self> {
        let number = |text: &str| text.trim().parse::<usize>().ok().filter(|&cpu| cpu < MOST_CPUS);
        let mut cpus = BTreeSet::new();
        for item in list.trim().split_terminator(',') {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let (first, last) = (number(first)?, number(last)?);
            if first > last {
                return None;
            }
            cpus.extend(first..=last);
        }
        Some(Self(cpus))
    }

    /// How many CPUs fall to one of a machine's `ranks` processes. It has this mask, and a cgroup
    /// quota lets it use `usable` of them. The ranks share the CPUs of their `launcher`.
    ///
    /// Four ranks on 64 CPUs get 16 each, whether they are unbound, bound in pairs to a socket of
    /// 32, or each bound to 16 CPUs of its own. Dividing a rank's own mask would give 16, 8 and 4.
    pub fn share(&self, usable: usize, ranks: usize, launcher: Option<&Self>) -> usize {
        let for_all_ranks = match launcher {
            // The ranks are in one cgroup.
            _ if usable < self.0.len() => usable,
            Some(launcher) if self.0.is_subset(&launcher.0) => launcher.0.len(),
            // A launcher that keeps to other CPUs has picked these for this rank.
            Some(_) => return usable,
            None => usable,
        };
        (for_all_ranks / ranks).clamp(1, usable)
    }
}

impl fmt::Display for Cpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus: Vec<usize> = self.0.iter().copied().collect();
        let runs = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.write_str(&runs.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_and_written() {
        for (given, shown) in [("0-3,8", "0-3,8"), (" 8, 0 - 2,1\n", "0-2,8"), ("\n", "")] {
            assert_eq!(Cpus::parse(given).unwrap().to_string(), shown);
        }
        for bad in ["3-1", "a", "1,,2", "-1", "1-", "0-99999999999", "1.5"] {
            assert_eq!(Cpus::parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn ranks_share_their_launchers_cpus() {
        for (mask, usable, ranks, launcher, share) in [
            ("0-63", 64, 4, Some("0-63"), 16),
            ("0-31", 32, 4, Some("0-63"), 16),
            ("16-31", 16, 4, Some("0-63"), 16),
            ("3", 1, 4, Some("0-63"), 1),
            ("0-7", 8, 4, Some("0-7"), 2),
            ("0-63", 12, 4, Some("0-63"), 3),
            ("8-15", 8, 4, Some("0-1"), 8),
            ("0-7", 8, 3, None, 2),
            ("0-1", 2, 8, Some("0-1"), 1),
        ] {
            let (cpus, launcher) = (Cpus::parse(mask).unwrap(), launcher.and_then(Cpus::parse));
            assert_eq!(cpus.share(usable, ranks, launcher.as_ref()), share, "{mask} {launcher:?}");
        }
    }
}
