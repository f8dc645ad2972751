//! Lets branches reach further than their 16 bits do.
//!
//! Long code gets an island of jumps every [`SITE_SPACING`] words, and a far branch hops from one
//! island to the next. Unlike a computed jump, that takes no register, keeps SCC, and can only
//! lengthen the distances that hazards are measured in. Sites are fixed beforehand, so nothing is
//! measured twice.

/// A stretch of this many words and an island of 20,000 jumps are within a branch's reach.
pub(super) const SITE_SPACING: usize = 12 * 1024;

/// A branch instruction and where it goes, as positions in words.
#[derive(Clone, Copy)]
pub(super) struct Branch {
    pub at: usize,
    pub to: usize,
}

impl Branch {
    /// Whether it must hop, once there are islands. One that does not may have to cross an island.
    fn is_far(self) -> bool {
        self.at.abs_diff(self.to) > SITE_SPACING
    }

    pub fn distance(self) -> Option<i16> {
        i16::try_from(self.to as isize - self.at as isize - 1).ok()
    }
}

/// The islands of one kernel. Stretch `n` is the code between sites `n - 1` and `n`.
pub(super) struct Islands<'a> {
    /// Ascending positions of instructions, ahead of which an island may go.
    sites: &'a [usize],
    /// For each site, the sorted destinations that its island forwards to.
    destinations: Vec<Vec<usize>>,
    /// For each stretch, the words of all islands before it.
    shifts: Vec<usize>,
}

impl<'a> Islands<'a> {
    pub fn plan(sites: &'a [usize], branches: &[Branch]) -> Self {
        let mut islands = Self {
            sites,
            destinations: vec![Vec::new(); sites.len()],
            shifts: vec![0],
        };
        for branch in branches.iter().filter(|branch| branch.is_far()) {
            let (from, to) = (islands.stretch(branch.at), islands.stretch(branch.to));
            islands.destinations[from.min(to)..from.max(to)]
                .iter_mut()
                .for_each(|all| all.push(branch.to));
        }
        let mut shift = 0;
        for destinations in &mut islands.destinations {
            destinations.sort_unstable();
            destinations.dedup();
            // An island opens with a jump over itself.
            shift += destinations.len() + usize::from(!destinations.is_empty());
            islands.shifts.push(shift);
        }
        islands
    }

    fn stretch(&self, position: usize) -> usize {
        self.sites.partition_point(|&site| site <= position)
    }

    /// Where a word lies once the islands are in.
    pub fn moved(&self, position: usize) -> usize {
        position + self.shifts[self.stretch(position)]
    }

    /// The position of a site's jump towards `destination`.
    fn hop(&self, site: usize, destination: usize) -> usize {
        let index = self.destinations[site].partition_point(|&other| other < destination);
        self.sites[site] + self.shifts[site] + 1 + index
    }

    /// Inserts the islands as copies of the word `jump`, and aims `branches` at them. Fails if an
    /// island is too large.
    pub fn insert(&self, words: &mut Vec<u32>, branches: &mut [Branch], jump: u32) -> Option<()> {
        for branch in branches.iter_mut() {
            let (from, to) = (self.stretch(branch.at), self.stretch(branch.to));
            branch.to = match to {
                _ if from == to || !branch.is_far() => self.moved(branch.to),
                _ if to > from => self.hop(from, branch.to),
                _ => self.hop(from - 1, branch.to),
            };
            branch.at = self.moved(branch.at);
        }
        let push_jump = |words: &mut Vec<u32>, to: usize| {
            let distance = Branch {
                at: words.len(),
                to,
            }
            .distance()?;
            words.push(jump | u32::from(distance as u16));
            Some(())
        };
        let old = std::mem::take(words);
        let mut copied = 0;
        for (site, destinations) in self
            .destinations
            .iter()
            .enumerate()
            .filter(|(_, all)| !all.is_empty())
        {
            words.extend_from_slice(&old[copied..self.sites[site]]);
            copied = self.sites[site];
            push_jump(words, self.moved(copied))?;
            for &destination in destinations {
                let to = match self.stretch(destination) {
                    stretch if stretch > site + 1 => self.hop(site + 1, destination),
                    stretch if stretch < site => self.hop(site - 1, destination),
                    _ => self.moved(destination),
                };
                push_jump(words, to)?;
            }
        }
        words.extend_from_slice(&old[copied..]);
        Some(())
    }
}
