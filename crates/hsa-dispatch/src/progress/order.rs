//! What a submission has to wait for, and whether it may run at all.

use super::event::Event;
use super::streams::{Progress, wait_for};
use super::submit::Request;
use super::submitter::Submitter;
use crate::error::{Result, error};
use crate::lifetime::{Spoiled, Stamps, Use, Uses, note};
use crate::signal::Waiting;

pub(super) struct Order {
    /// The work on other streams that conflicts with it.
    pub(super) after: Vec<Event>,
    pub(super) spoiled: Spoiled,
}

impl Submitter {
    /// Fails as [`Submitter::submit`] would, unless that is for want of room.
    pub(crate) fn check(&mut self, request: &Request<'_, dyn Uses + '_>) -> Result<()> {
        let mut check = || {
            request.kernargs.map(|layout| self.enter()?.find_kernargs(layout)).transpose()?;
            self.find_order(request, &mut self.wait().start()).map(drop)
        };
        check().map_err(|cause| self.report(cause, "submitting"))
    }

    pub(super) fn find_order(
        &mut self,
        request: &Request<'_, dyn Uses + '_>,
        waiting: &mut Waiting,
    ) -> Result<Order> {
        let (mut conflicts, gpu) = (Stamps::new(), self.gpu);
        let epoch = self.enter()?.epoch;
        let is_reachable = request.uses.all(&mut |used @ Use { resource, access }| {
            if used.is_renewable(&epoch) {
                return true;
            }
            resource
                .usage
                .pending(access)
                .into_iter()
                .for_each(|stamp| note(&mut conflicts, stamp));
            request.is_for_engine || resource.is_reachable_from(gpu)
        });
        if !is_reachable {
            return Err(error!(
                Arguments,
                "a kernel or a buffer belongs to another GPU than {gpu}"
            )
            .with_fix(
                "load the module on this GPU, and call `allow_access` on other GPUs' buffers",
            ));
        }
        self.enter().map(|producer| conflicts.retain(|stamp| !producer.follows(*stamp)))?;
        let mut after = Vec::new();
        for stamp in conflicts {
            match Progress::event_for(stamp, waiting)? {
                Some(event) => after.push(event),
                // Its stream may have failed, and then copies that it started may still be running.
                None => {
                    self.queue().latch().check().and_then(|()| wait_for(stamp, Some(waiting)))?
                }
            }
        }
        Ok(Order { after, spoiled: Spoiled::among(request.uses)? })
    }
}
