//! The host's end of the protocol. The GPU's end is `include/hsad_resident.h`.
//!
//! Words: each 8-byte word has 4 bytes of data below a tag that says whether it is new. A read
//! across the link can tear between any two words, but not within one. So a poll brings the
//! arguments with it, and needs no fence.
//!
//! Requests: a header word and its arguments, one after the other in a ring. A word's tag is the
//! position at which its lap began. The GPU reads many words at once, and runs the whole requests
//! among those up to the first old word.
//!
//! Answers: request `n` has slot `n` of a second ring, with `n` as the tag. The first word says that
//! it is done and where the next request starts, and the others hold the result.
//!
//! Wrapping: each lap rewrites every word of both rings, so a tag never meets its own earlier use.
//! Numbers and positions start just below 2³², where a mistake in that shows soon.
//!
//! Ending: the kernel may end between any two requests, and saves its place. It tells no one.
//! Whoever sees that it has ended launches it again if [`Ring::is_drained`] is false.
//!
//! Loom and the harness in `benches/link` compile this file too, so it uses nothing of the library.

use std::sync::atomic::Ordering;

use super::AtomicU64;

/// In a header: a system-scope acquire comes before the request.
pub(super) const ACQUIRE: u32 = 1;
/// In a header: a system-scope release comes before the answer.
pub(super) const RELEASE: u32 = 2;

/// The operation that ends the kernel.
pub(super) const LEAVE: u32 = 0;
/// Releases at system scope, and stores 0 at an address.
pub(super) const SIGNAL: u32 = 1;
/// Waits until the value at an address is 0 or less.
pub(super) const AWAIT: u32 = 2;
pub(super) const FIRST_FUNCTION: u32 = 3;

/// The words of an answer. It fills a cache line.
pub(super) const ANSWER_WORDS: usize = 8;
pub(super) const RESULT_BYTES: usize = 4 * (ANSWER_WORDS - 1);
/// The words of a request's header and arguments, at most.
pub(super) const LONGEST_REQUEST: usize = 255;
/// The zeroed words of device memory through which the groups talk to each other.
pub(super) const GROUPS_MEMORY_WORDS: usize = 512;

/// The first word of a request with this many words of arguments.
pub(super) const fn header(operation: u32, arguments: usize) -> u32 {
    operation << 16 | (arguments as u32 + 1) << 8
}

#[inline(always)]
fn tagged(tag: u32, data: u32) -> u64 {
    u64::from(tag) << 32 | u64::from(data)
}

/// The sizes of the two rings.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shape {
    /// A power of two. One request fewer can be unanswered.
    pub(super) slots: usize,
    /// The words of the longest request, with its header.
    pub(super) longest: usize,
}

impl Shape {
    /// Enough for every slot to have the longest request, so that only slots run out.
    pub(super) fn request_words(self) -> usize {
        self.slots * self.longest.next_power_of_two()
    }

    /// After the slots comes the word in which the kernel saves its place.
    pub(super) fn answer_words(self) -> usize {
        self.slots * ANSWER_WORDS + 1
    }
}

/// The memory that the host and the GPU share. Any thread may look at it.
#[derive(Clone, Copy)]
pub(super) struct Link<'a> {
    requests: &'a [AtomicU64],
    answers: &'a [AtomicU64],
    slot_mask: usize,
}

impl Link<'_> {
    #[inline(always)]
    fn answer(&self, number: u64) -> &[AtomicU64] {
        &self.answers[(number as usize & self.slot_mask) * ANSWER_WORDS..][..ANSWER_WORDS]
    }

    /// Whether a request is done. It is among the last that were posted, one for each slot.
    #[inline(always)]
    pub(super) fn is_answered(&self, number: u64) -> bool {
        // ORDERING: Acquire pairs with the GPU's fence before the answer to a `RELEASE` request.
        self.answer(number)[0].load(Ordering::Acquire) >> 32 == u64::from(number as u32)
    }

    /// Like [`Link::is_answered`], and fills `result` if so.
    #[inline(always)]
    pub(super) fn take_answer(&self, number: u64, result: &mut [u8]) -> bool {
        self.is_answered(number)
            && result.chunks_mut(4).zip(&self.answer(number)[1..]).all(|(bytes, word)| {
                // ORDERING: Relaxed, as each word has its own tag.
                let word = word.load(Ordering::Relaxed);
                bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
                word >> 32 == u64::from(number as u32)
            })
    }

    /// The operation of the first request that has no answer, and its first 8 bytes of arguments.
    pub(super) fn first_unanswered(&self) -> Option<(u32, u64)> {
        // ORDERING: Relaxed throughout, as each word has its own tag.
        let slots = self.answers.chunks_exact(ANSWER_WORDS);
        let is_later =
            |a: u64, b: u64| ((a >> 32) as u32).wrapping_sub((b >> 32) as u32) as i32 > 0;
        let answers = slots.map(|answer| answer[0].load(Ordering::Relaxed));
        let start = answers.reduce(|last, next| if is_later(next, last) { next } else { last })?;
        let mask = self.requests.len() as u32 - 1;
        let data = |index| {
            let position = (start as u32).wrapping_add(index);
            let word = self.requests[(position & mask) as usize].load(Ordering::Relaxed);
            (word >> 32 == u64::from(position & !mask)).then_some(word as u32)
        };
        Some((data(0)? >> 16, tagged(data(2).unwrap_or(0), data(1).unwrap_or(0))))
    }

    /// The kernel's argument, which the header calls `Link` too. Both sides use the same addresses.
    pub(super) fn argument(&self, groups_memory: u64, idle_ticks: u64, grid: [u32; 2]) -> [u64; 6] {
        let [requests, answers] = [self.requests, self.answers].map(|ring| ring.as_ptr() as u64);
        let masks = tagged(self.slot_mask as u32, self.requests.len() as u32 - 1);
        let [groups, group_size] = grid;
        [requests, answers, groups_memory, idle_ticks, masks, tagged(group_size, groups)]
    }
}

/// The one producer of requests.
pub(super) struct Ring<'a> {
    link: Link<'a>,
    next: Cursor,
    /// The number of the next request.
    posted: u64,
    /// The requests below this number are known to be done.
    answered: u64,
    longest: usize,
}

#[derive(Clone, Copy)]
struct Cursor {
    /// Always within the ring.
    index: usize,
    /// This lap's tag, in the upper half.
    tag: u64,
}

impl<'a> Ring<'a> {
    /// Fills both rings with a lap that is over. No kernel uses them yet.
    pub(super) fn new(shape: Shape, requests: &'a [AtomicU64], answers: &'a [AtomicU64]) -> Self {
        assert!(requests.len() == shape.request_words() && answers.len() == shape.answer_words());
        let link = Link { requests, answers, slot_mask: shape.slots - 1 };
        let (posted, lap) = ((1 << 32) - 2, (requests.len() as u32).wrapping_neg());
        let (index, old_lap) = (0, lap.wrapping_mul(2));
        // ORDERING: Relaxed, as the kernel's launch publishes these.
        let set = |word: &AtomicU64, tag, data| word.store(tagged(tag, data), Ordering::Relaxed);
        requests.iter().for_each(|word| set(word, old_lap, 0));
        for number in posted - shape.slots as u64..posted {
            link.answer(number).iter().for_each(|word| set(word, number as u32, lap));
        }
        set(&answers[answers.len() - 1], posted as u32, lap);
        let next = Cursor { index, tag: tagged(lap, 0) };
        Self { link, next, posted, answered: posted, longest: shape.longest }
    }

    pub(super) fn link(&self) -> Link<'a> {
        self.link
    }

    /// How many more requests can be posted. The GPU answers in order, so a bisection finds out.
    pub(super) fn room(&mut self) -> u64 {
        let (mut unanswered, mut guess) = (self.posted, self.posted - 1);
        while self.answered < unanswered {
            if self.link.is_answered(guess) {
                self.answered = guess + 1;
            } else {
                unanswered = guess;
            }
            guess = self.answered.midpoint(unanswered);
        }
        self.known_room()
    }

    pub(super) fn slots(&self) -> u64 {
        self.link.slot_mask as u64 + 1
    }

    pub(super) fn last_posted(&self) -> u64 {
        self.posted - 1
    }

    /// The room as of the last look at the answers.
    pub(super) fn known_room(&self) -> u64 {
        self.slots() - 1 - (self.posted - self.answered)
    }

    /// How many requests are sure to end before the ring does.
    pub(super) fn room_in_lap(&self) -> u64 {
        ((self.link.requests.len() - self.next.index - 1) / self.longest) as u64
    }

    /// Whether every request is done.
    pub(super) fn is_drained(&self) -> bool {
        self.link.is_answered(self.posted - 1)
    }

    /// Whether the slot of a request is its own, and stays so for one more request. If not, the
    /// request is done, as one slot always stays free.
    #[inline(always)]
    pub(super) fn keeps_answer(&self, number: u64) -> bool {
        self.posted - number < self.slots()
    }

    /// Starts a request, for which there is [room](Ring::room).
    ///
    /// # Safety
    /// If `IN_LAP`, [`Ring::room_in_lap`] allows it, and it is no longer than the longest.
    #[inline(always)]
    pub(super) unsafe fn begin<const IN_LAP: bool>(&mut self, header: u32) -> Post<'_, 'a, IN_LAP> {
        let mut post = Post { requests: self.link.requests, next: self.next, ring: self };
        post.push(header);
        post
    }

    /// Posts a request for which there is [room](Ring::room), and returns its number.
    pub(super) fn post(&mut self, header: u32, arguments: &[u8]) -> u64 {
        // SAFETY: it may leave the lap.
        let mut post = unsafe { self.begin::<false>(header) };
        post.push_bytes(arguments);
        post.finish()
    }
}

/// A request that is being written. It must get all its words, as one gap stalls all behind it.
#[must_use]
pub(super) struct Post<'r, 'a, const IN_LAP: bool> {
    ring: &'r mut Ring<'a>,
    /// Copies, which can stay in registers across the stores.
    requests: &'a [AtomicU64],
    next: Cursor,
}

impl<const IN_LAP: bool> Post<'_, '_, IN_LAP> {
    #[inline(always)]
    pub(super) fn push(&mut self, data: u32) {
        let Cursor { index, tag } = &mut self.next;
        // SAFETY: the index wraps below, or the caller of `begin` knows that it need not.
        let word = unsafe { self.requests.get_unchecked(*index) };
        // ORDERING: Release pairs with the GPU's fence before an `ACQUIRE` request.
        word.store(*tag | u64::from(data), Ordering::Release);
        *index += 1;
        if !IN_LAP && *index == self.requests.len() {
            (*index, *tag) = (0, tag.wrapping_add(tagged(*index as u32, 0)));
        }
    }

    /// Adds one argument, padded to whole words.
    #[inline(always)]
    pub(super) fn push_bytes(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        for &word in words {
            self.push(u32::from_le_bytes(word));
        }
        if !rest.is_empty() {
            self.push(rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
        }
    }

    /// Returns the request's number.
    #[inline(always)]
    pub(super) fn finish(self) -> u64 {
        self.ring.next.index = self.next.index;
        if !IN_LAP {
            self.ring.next.tag = self.next.tag;
        }
        self.ring.posted += 1;
        self.ring.posted - 1
    }
}
