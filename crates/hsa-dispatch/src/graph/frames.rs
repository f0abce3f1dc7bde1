//! The kernargs of a recording, in as many copies as its submissions need.
//!
//! A kernel reads its arguments in place, so a patch never writes to what was submitted. The *image*
//! is the host's own copy of all segments, and a *frame* is one that the GPU reads. The first patch
//! after a submission moves on to a frame that no work reads any more. That frame lacks only words
//! that were patched at some time, which are called *hot*, so only those are copied.
//!
//! Small frames lie in a row in one *slab*, so that most moves need no look at the work in flight.

use std::ops::Range;
use std::ptr;

use super::blocks::Block;
#[cfg(feature = "pm4")]
use super::pm4::CommandBuffer;
use super::use_set::UseSet;
use crate::error::Result;
use crate::lifetime::{Stamps, Use};
use crate::memory::{KernargLayout, KernargPlace};
use crate::progress;
use crate::runtime::Gpu;

const WORD: usize = size_of::<u64>();
/// A slab has up to this many frames, as long as they fit in that many bytes.
const MOST_FRAMES: u64 = 64;
const SLAB_BYTES: u64 = 8 << 10;

#[derive(Debug)]
pub(super) struct Frames {
    /// The current frame's, or 0 while the image is empty.
    address: u64,
    /// That of the current slab's last frame, and the distance between its frames.
    last: u64,
    stride: u64,
    image: Vec<u64>,
    is_hot: Vec<bool>,
    hot: Vec<usize>,
    /// In the order of their use, so that the one after the current is the likeliest to be free.
    ring: Vec<Slab>,
    current: usize,
    align_mask: u64,
    gpu: Gpu,
    pub(super) place: KernargPlace,
}

#[derive(Debug)]
struct Slab {
    block: Block,
    frames: u64,
    /// The work that may read them, from when it stopped being the current slab.
    readers: Stamps,
    /// In a graph that runs as PM4, a slab is one frame with these, which are free when it is.
    #[cfg(feature = "pm4")]
    commands: Option<Box<CommandBuffer>>,
}

impl Slab {
    fn uses(&self) -> impl Iterator<Item = Use<'_>> {
        let uses = [self.block.used()].into_iter();
        #[cfg(feature = "pm4")]
        let uses = uses.chain(self.commands.as_deref().map(CommandBuffer::used));
        uses
    }
}

impl Frames {
    pub(super) fn new(gpu: Gpu, place: KernargPlace) -> Self {
        let (image, is_hot, hot, ring) = Default::default();
        Self {
            address: 0,
            last: 0,
            stride: 0,
            image,
            is_hot,
            hot,
            ring,
            current: 0,
            align_mask: 0,
            gpu,
            place,
        }
    }

    #[inline(always)]
    pub(super) fn address(&self) -> u64 {
        self.address
    }

    pub(super) fn image(&self) -> &[u8] {
        bytemuck::cast_slice(&self.image)
    }

    /// Adds a segment and returns its offset. The current frame was opened, and may be another after.
    pub(super) fn append(
        &mut self,
        segment: &[u64],
        align_mask: u64,
        uses: &mut UseSet,
    ) -> Result<usize> {
        let offset = (self.image.len() * WORD).next_multiple_of(align_mask as usize + 1);
        let end = offset + size_of_val(segment);
        let room = match &self.ring[..] {
            [only] if only.frames == 1 && align_mask <= self.align_mask => {
                only.block.bytes as usize
            }
            _ => 0,
        };
        let align_mask = align_mask.max(self.align_mask);
        // Doubling keeps the cost of recording linear.
        let layout = KernargLayout { bytes: end.max(2 * room) as u64, align_mask };
        let larger = (end > room).then(|| self.new_slab(layout, 1)).transpose()?;
        self.image.resize(offset / WORD, 0);
        self.image.extend_from_slice(segment);
        self.is_hot.resize(self.image.len(), false);
        (self.align_mask, self.stride) =
            (align_mask, (end as u64).next_multiple_of(align_mask + 1));
        match larger {
            Some(slab) => {
                self.ring.drain(..).for_each(|old| old.uses().for_each(|used| uses.remove(used)));
                self.insert(0, slab, uses);
            }
            None => self.copy_to(self.address, offset / WORD..end / WORD),
        }
        self.publish();
        Ok(offset)
    }

    /// Moves on to a frame that no work reads, if `uses` may have submissions in flight.
    #[inline(always)]
    pub(super) fn rotate(&mut self, uses: &mut UseSet) -> Result<()> {
        if self.address == self.last {
            return self.leave_slab(uses);
        }
        self.address += self.stride;
        self.catch_up();
        Ok(())
    }

    #[inline(never)]
    fn leave_slab(&mut self, uses: &mut UseSet) -> Result<()> {
        let readers = uses.submissions_in_flight();
        let Some(slab) = self.ring.get_mut(self.current).filter(|_| !readers.is_empty()) else {
            return Ok(());
        };
        match (&mut slab.readers[..], &readers[..]) {
            ([old], [new]) => *old = *new,
            _ => slab.readers = readers.clone(),
        }
        let next = if self.current + 1 == self.ring.len() { 0 } else { self.current + 1 };
        if !self.ring[next].readers.iter().all(|stamp| stamp.is_complete()) {
            return self.grow(next, uses);
        }
        self.enter(next);
        self.catch_up();
        Ok(())
    }

    #[inline(always)]
    fn enter(&mut self, position: usize) {
        let Slab { block, frames, .. } = &self.ring[position];
        (self.current, self.address) = (position, block.address);
        self.last = block.address + (frames - 1) * self.stride;
    }

    #[inline(always)]
    fn catch_up(&mut self) {
        let frame = ptr::with_exposed_provenance_mut::<u64>(self.address as usize);
        let image = self.image.as_ptr();
        // SAFETY: hot words lie within the image and so within each frame, and no work reads this one.
        let copy = |&word: &usize| unsafe { frame.add(word).write(image.add(word).read()) };
        match &self.hot[..] {
            // The unrolled loop takes longer to set up than this.
            [only] => copy(only),
            all => all.iter().for_each(copy),
        }
    }

    /// Puts a new slab before the one at `next`, which is still being read.
    #[cold]
    fn grow(&mut self, next: usize, uses: &mut UseSet) -> Result<()> {
        const SLABS_BETWEEN_LOOKS: usize = 16;
        // They double, as many recordings are patched only once or twice.
        let frames = (2 * self.ring[self.current].frames)
            .min(SLAB_BYTES / self.stride)
            .clamp(1, MOST_FRAMES);
        #[cfg(feature = "pm4")]
        let frames = if self.commands().is_some() { 1 } else { frames };
        // A stream that has gone idle neither ends its tick nor notices that it has completed.
        if self.ring.len().is_multiple_of(SLABS_BETWEEN_LOOKS) {
            self.ring[next].readers.iter().copied().for_each(progress::follow_up);
        }
        let layout = KernargLayout { bytes: frames * self.stride, align_mask: self.align_mask };
        self.insert(self.current + 1, self.new_slab(layout, frames)?, uses);
        Ok(())
    }

    fn new_slab(&self, layout: KernargLayout, frames: u64) -> Result<Slab> {
        Ok(Slab {
            block: Block::new(self.gpu, self.place, layout)?,
            frames,
            readers: Stamps::new(),
            #[cfg(feature = "pm4")]
            commands: self.commands().map(CommandBuffer::another).transpose()?.map(Box::new),
        })
    }

    fn insert(&mut self, position: usize, slab: Slab, uses: &mut UseSet) {
        slab.uses().for_each(|used| uses.add(used));
        self.ring.insert(position, slab);
        self.enter(position);
        for frame in (self.address..=self.last).step_by(self.stride as usize) {
            self.copy_to(frame, 0..self.image.len());
        }
    }

    /// Gives commands to the only frame of a recording that was never submitted.
    #[cfg(feature = "pm4")]
    pub(super) fn attach(&mut self, commands: CommandBuffer, uses: &mut UseSet) {
        uses.add(commands.used());
        self.ring[self.current].commands = Some(Box::new(commands));
    }

    /// The work that keeps the next slab from being used, unless there are fewer than `most`.
    #[cfg(feature = "pm4")]
    #[inline(always)]
    pub(super) fn next_readers(&self, most: usize) -> &[crate::lifetime::Stamp] {
        if self.ring.len() < most {
            &[]
        } else {
            &self.ring[(self.current + 1) % self.ring.len()].readers
        }
    }

    /// Those of the current frame.
    #[cfg(feature = "pm4")]
    #[inline(always)]
    pub(super) fn commands(&self) -> Option<&CommandBuffer> {
        self.ring.get(self.current)?.commands.as_deref()
    }

    /// `frame` is in the current slab, and no work reads it.
    fn copy_to(&self, frame: u64, words: Range<usize>) {
        let (start, words) = (words.start, &self.image[words]);
        let frame = ptr::with_exposed_provenance_mut::<u64>(frame as usize);
        // SAFETY: a frame has room for the image, and the callers name one that is new or was opened.
        unsafe { frame.add(start).copy_from_nonoverlapping(words.as_ptr(), words.len()) };
    }

    /// Notes that these bytes of the image will be patched.
    #[inline(always)]
    pub(super) fn heat(&mut self, bytes: Range<usize>) {
        for word in bytes.start / WORD..bytes.end.div_ceil(WORD) {
            if !self.is_hot[word] {
                self.heat_word(word);
            }
        }
    }

    #[cold]
    fn heat_word(&mut self, word: usize) {
        self.is_hot[word] = true;
        self.hot.push(word);
    }

    /// Has `write` patch the image and the current frame, each from `offset` on.
    ///
    /// # Safety
    /// It writes only hot bytes, and no work reads the current frame.
    #[inline(always)]
    pub(super) unsafe fn patch<R>(&mut self, offset: usize, write: impl Fn(*mut u8) -> R) -> R {
        write(ptr::with_exposed_provenance_mut(self.address as usize + offset));
        write(self.image.as_mut_ptr().cast::<u8>().wrapping_add(offset))
    }

    /// Replaces the words from `offset` on, and heats those that differ.
    ///
    /// # Safety
    /// No work reads the current frame.
    pub(super) unsafe fn replace(&mut self, offset: usize, segment: &[u64]) {
        for (word, &new) in (offset / WORD..).zip(segment) {
            if self.image[word] != new {
                self.heat(word * WORD..(word + 1) * WORD);
                // SAFETY: the word is hot, and the caller rules out readers.
                unsafe { self.patch(word * WORD, |to| to.cast::<u64>().write(new)) };
            }
        }
    }

    /// Ensures that the patches so far arrive before a later doorbell.
    #[inline(always)]
    pub(super) fn publish(&self) {
        if self.place == KernargPlace::Device {
            self.flush();
        }
    }

    #[cold]
    fn flush(&self) {
        self.ring.get(self.current).inspect(|slab| slab.block.publish());
    }
}
