//! A workgroup's barrier. A wave signals that it has arrived, and waits until all have; `s_barrier`
//! does both at once. Waves that have ended are not waited for.

#[derive(Default)]
pub(super) struct Barrier {
    /// The waves that have not ended.
    members: u32,
    /// The signals of the current round.
    arrived: u32,
    /// The rounds that are complete.
    rounds: u64,
}

impl Barrier {
    pub(super) fn new(members: u32) -> Self {
        Self { members, arrived: 0, rounds: 0 }
    }

    /// Returns the round that the wave has to wait for, and whether it came first.
    pub(super) fn signal(&mut self) -> (u64, bool) {
        self.arrived += 1;
        (self.rounds + 1, self.arrived == 1)
    }

    /// A wave ends. It last signalled for `round`.
    pub(super) fn leave(&mut self, round: u64) {
        self.members -= 1;
        self.arrived -= u32::from(!self.has_passed(round));
    }

    /// Completes the round if every member has signalled.
    pub(super) fn opens(&mut self) -> bool {
        let is_complete = self.arrived >= self.members.max(1);
        if is_complete {
            (self.arrived, self.rounds) = (0, self.rounds + 1);
        }
        is_complete
    }

    pub(super) fn has_passed(&self, round: u64) -> bool {
        round <= self.rounds
    }
}
