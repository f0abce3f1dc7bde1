//! The real ring of a resident kernel under loom, against a model of the kernel.
//!
//! The model loads each word by itself, so any read can tear or be stale. It ends at its first poll
//! that brings no whole request, which is the shortest idle time. A mutex stands for the gate.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicU64;
use loom::sync::{Arc, Mutex};
use loom::thread;

#[expect(dead_code, reason = "the model needs only part of it")]
#[path = "../../src/resident/ring.rs"]
mod real;

use real::{ANSWER_WORDS, FIRST_FUNCTION, Ring, Shape};

/// Room for one request, so that slots are reused at once. The third request crosses the ring's end.
const SHAPE: Shape = Shape { slots: 2, longest: 3 };
const CALLS: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    /// The kernel looks only at the tag of the header.
    OneTag,
    /// No one looks at the ring after the kernel has ended.
    NoKeeper,
}

/// What the gate guards.
struct Host {
    ring: Ring<'static>,
    is_running: bool,
}

struct Machine {
    host: Mutex<Host>,
    requests: Box<[AtomicU64]>,
    answers: Box<[AtomicU64]>,
}

impl Machine {
    /// One launch. It notes the arguments of each call that it runs.
    fn run_kernel(&self, flaw: Flaw, log: &mut Vec<[u32; 2]>) {
        let tagged = |tag: u32, data: u32| u64::from(tag) << 32 | u64::from(data);
        let (saved, mask) = (self.answers.last().unwrap(), self.requests.len() as u32 - 1);
        let place = saved.load(Relaxed);
        let (mut number, mut position) = ((place >> 32) as u32, place as u32);
        loop {
            // Backwards, so that the header can be newer than its arguments.
            let [b, a, header] = [2, 1, 0].map(|index| {
                let at = position.wrapping_add(index);
                let word = self.requests[(at & mask) as usize].load(Relaxed);
                let is_new = (word >> 32) as u32 == at & !mask;
                (is_new || flaw == Flaw::OneTag && index != 0).then_some(word as u32)
            });
            let (Some(header), Some(a), Some(b)) = (header, a, b) else { break };
            assert_eq!(header, FIRST_FUNCTION << 16 | 3 << 8);
            log.push([a, b]);
            position = position.wrapping_add(3);
            let answer = &self.answers[number as usize % SHAPE.slots * ANSWER_WORDS..];
            // The result can arrive after the word that says that it is done.
            answer[0].store(tagged(number, position), Relaxed);
            answer[1].store(tagged(number, a + b), Relaxed);
            number = number.wrapping_add(1);
        }
        saved.store(tagged(number, position), Relaxed);
    }

    /// The GPU and the keeper: runs the kernel, and again for as long as the ring needs it.
    fn launch(
        self_: Arc<Self>,
        flaw: Flaw,
        mut log: Vec<[u32; 2]>,
    ) -> thread::JoinHandle<Vec<[u32; 2]>> {
        thread::spawn(move || {
            loop {
                self_.run_kernel(flaw, &mut log);
                let mut host = self_.host.lock().unwrap();
                host.is_running = flaw != Flaw::NoKeeper && !host.ring.is_drained();
                if !host.is_running {
                    return log;
                }
            }
        })
    }
}

fn check(flaw: Flaw) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    model.check(move || {
        let words = |count| (0..count).map(|_| AtomicU64::new(0)).collect::<Box<[_]>>();
        let (requests, answers) = (words(SHAPE.request_words()), words(SHAPE.answer_words()));
        // SAFETY: the machine keeps both boxes for as long as the ring.
        let ring =
            unsafe { Ring::new(SHAPE, &*ptr::from_ref(&*requests), &*ptr::from_ref(&*answers)) };
        let link = ring.link();
        let host = Mutex::new(Host { ring, is_running: false });
        let machine = Arc::new(Machine { host, requests, answers });
        let mut gpu: Option<thread::JoinHandle<_>> = None;

        for call in 1..=CALLS {
            let mut host = machine.host.lock().unwrap();
            assert_eq!(host.ring.room(), 1);
            let arguments = [call, 100 * call];
            let number =
                host.ring.post(real::header(FIRST_FUNCTION, 2), bytemuck::bytes_of(&arguments));
            let must_launch = !std::mem::replace(&mut host.is_running, true);
            drop(host);
            if must_launch {
                let log = gpu.take().map_or(Vec::new(), |ended| ended.join().unwrap());
                gpu = Some(Machine::launch(machine.clone(), flaw, log));
            }
            let mut result = [0; 4];
            while !link.take_answer(number, &mut result) {
                let is_running = machine.host.lock().unwrap().is_running;
                assert!(is_running || link.is_answered(number), "a call is lost");
                thread::yield_now();
            }
            assert_eq!(u32::from_le_bytes(result), 101 * call, "a call has a wrong result");
        }
        let expected: Vec<_> = (1..=CALLS).map(|call| [call, 100 * call]).collect();
        assert_eq!(gpu.unwrap().join().unwrap(), expected);
    });
}

#[test]
fn each_call_runs_once_whenever_reads_tear_and_the_kernel_ends() {
    check(Flaw::None);
}

#[test]
#[should_panic = "a call has a wrong result"]
fn with_one_tag_for_a_request_a_torn_read_gets_through() {
    check(Flaw::OneTag);
}

#[test]
#[should_panic = "a call is lost"]
fn without_a_look_after_the_kernels_end_a_call_is_lost() {
    check(Flaw::NoKeeper);
}
