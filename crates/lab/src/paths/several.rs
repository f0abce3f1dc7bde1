//! Several queues of one path, fed in turn by one thread.

use anyhow::{Context, Result};

use super::{Config, Launcher, Program};

struct Several {
    all: Vec<Box<dyn Launcher>>,
    /// The launches that a queue gets in one turn.
    share: u32,
    next: usize,
    has_counter: bool,
}

pub(super) fn launcher(all: Vec<Box<dyn Launcher>>, config: &Config) -> Box<dyn Launcher> {
    let has_counter = config.program != Program::User;
    Box::new(Several { all, share: config.nodes, next: 0, has_counter })
}

impl Several {
    fn take_turn(&mut self) -> &mut dyn Launcher {
        let this = self.next;
        self.next = if this + 1 < self.all.len() { this + 1 } else { 0 };
        &mut *self.all[this]
    }
}

impl Launcher for Several {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        let share = self.share;
        (0..count / share).try_for_each(|_| self.take_turn().enqueue(share))
    }

    fn finish(&mut self) -> Result<()> {
        self.all.iter_mut().try_for_each(|one| one.finish())
    }

    fn run(&mut self, count: u32) -> Result<()> {
        if count == self.share {
            return self.take_turn().run(count);
        }
        self.enqueue(count)?;
        self.finish()
    }

    fn settle(&mut self) -> Result<()> {
        self.all.iter_mut().try_for_each(|one| one.settle())
    }

    fn lap(&self) -> u32 {
        self.all.iter().map(|one| one.lap()).sum()
    }

    fn prime(&mut self) -> Result<()> {
        self.all.iter_mut().try_for_each(|one| one.prime())
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        if !self.has_counter {
            return self.all[0].outputs();
        }
        let mut total = 0;
        for one in &mut self.all {
            let counter = one.outputs()?.concat();
            total += u64::from_le_bytes(*counter.first_chunk().context("no output")?);
        }
        Ok(vec![total.to_le_bytes().into()])
    }
}
