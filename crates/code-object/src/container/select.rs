//! The best object of each bundle.

use std::collections::BTreeSet;

use super::{Bundle, Object};
use crate::error::{Content, Error, Result};
use crate::{Mismatch, TargetId, choose_target};

pub(super) struct Selection<B> {
    bundles: B,
    agent_isas: Vec<TargetId>,
    /// Whether anything has been yielded. If not, the end is an error made of the next two fields.
    answered: bool,
    passed_over: BTreeSet<TargetId>,
    instead: Content,
}

impl<B> Selection<B> {
    pub(super) fn new(bundles: B, agent_isas: &[TargetId]) -> Self {
        Self {
            bundles,
            agent_isas: agent_isas.to_vec(),
            answered: false,
            passed_over: BTreeSet::new(),
            instead: Content::NoDeviceCode,
        }
    }

    fn best_of<'a>(&mut self, bundle: Bundle<'a>) -> Option<Result<Object<'a>>> {
        let (mut objects, mut damage) = (Vec::new(), None);
        for entry in bundle {
            match entry {
                Ok(object) => objects.push(object),
                Err(Error::NotLoadable(content)) => self.instead = content,
                Err(error) => damage = Some(error),
            }
        }
        match choose_target(objects.iter().map(Object::target), &self.agent_isas) {
            Ok(index) => Some(objects.swap_remove(index).for_loader()),
            Err(mismatch) => {
                self.passed_over.extend(mismatch.offered);
                damage.map(Err)
            }
        }
    }
}

impl<'a, B: Iterator<Item = Bundle<'a>>> Iterator for Selection<B> {
    type Item = Result<Object<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        while let Some(bundle) = self.bundles.next() {
            if let Some(best) = self.best_of(bundle) {
                self.answered = true;
                return Some(best);
            }
        }
        if std::mem::replace(&mut self.answered, true) {
            return None;
        }
        Some(Err(if self.passed_over.is_empty() {
            Error::NotLoadable(self.instead)
        } else {
            Error::Mismatch(Mismatch::new(std::mem::take(&mut self.passed_over), &self.agent_isas))
        }))
    }
}
