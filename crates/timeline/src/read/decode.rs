//! Turns records into events.

use std::collections::BTreeMap;

use crate::format::events::{self, Head};
use crate::format::{Definition, Filter, Function, Shape};
use crate::{Call, Event, Execution, Kernel, Outcome, Packet, Submission, Value, text};

type Visit<'a> = &'a mut dyn FnMut(Event<'_>);

/// Whose records a chunk holds at the point that has been reached, and the time there.
#[derive(Debug, Default)]
pub(super) struct Place {
    thread: u32,
    time: u64,
}

#[derive(Debug)]
pub(super) struct Decoder {
    filter: Filter,
    functions: BTreeMap<u16, Function>,
    /// `None` for a kernel that the filter leaves out.
    kernels: BTreeMap<u32, Option<Kernel>>,
    unknown_kernel: Option<Kernel>,
    threads: BTreeMap<u32, Thread>,
    /// When the last kernel of each queue ended.
    busy_until: BTreeMap<u32, u64>,
    last_seen: u64,
}

#[derive(Debug, Default)]
struct Thread {
    name: String,
    /// The open calls, outermost first, and their arguments end to end.
    stack: Vec<Frame>,
    arguments: Vec<u64>,
    /// The function that returned last, and when.
    returned: Option<(u16, u64)>,
}

#[derive(Debug)]
struct Frame {
    function: u16,
    start: u64,
    first_argument: usize,
}

impl Decoder {
    pub(super) fn new(filter: Filter) -> Self {
        Self {
            unknown_kernel: admitted(&filter, "(unknown kernel)".into()),
            filter,
            functions: BTreeMap::new(),
            kernels: BTreeMap::new(),
            threads: BTreeMap::new(),
            busy_until: BTreeMap::new(),
            last_seen: 0,
        }
    }

    pub(super) fn define(&mut self, definition: Definition, visit: Visit<'_>) {
        match definition {
            Definition::Process(_) => {}
            Definition::Function(function) => drop(self.functions.insert(function.id, function)),
            Definition::Kernel { id, name } => {
                self.kernels.insert(id, admitted(&self.filter, name));
            }
            Definition::Queue(queue) => visit(Event::Queue(&queue)),
            Definition::Note { time, text } => {
                self.last_seen = self.last_seen.max(time);
                visit(Event::Note { time, text: &text });
            }
        }
    }

    pub(super) fn decode(
        &mut self,
        place: &mut Place,
        mut words: &[u64],
        visit: Visit<'_>,
    ) -> Result<(), &'static str> {
        while let Some((&head, rest)) = words.split_first() {
            let head = Head::from(head);
            let body;
            (body, words) = rest.split_at_checked(head.words.into()).ok_or("a record is cut")?;
            place.time = place.time.saturating_add(head.delta.into());
            match (head.kind, body) {
                (events::THREAD, &[id, time, ref name @ ..]) => {
                    *place = Place { thread: id as u32, time };
                    self.thread(place.thread, text::from_words(name), visit);
                }
                (events::ENTER, _) => self.enter(place, head.tag, body, visit)?,
                (events::EXIT, _) => self.exit(place, Some(body), visit),
                (events::REPEAT, &[count]) => self.repeat(place, count, visit),
                (events::PACKET, _) => self.packet(place, head.tag == 1, body, visit)?,
                (events::EXECUTION, _) => self.execution(head.tag, body, visit)?,
                _ => return Err("a record is of no known kind"),
            }
            self.last_seen = self.last_seen.max(place.time);
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, visit: Visit<'_>) {
        let open: Vec<_> =
            self.threads.iter().map(|(&id, state)| (id, state.stack.len())).collect();
        for (thread, calls) in open {
            let place = Place { thread, time: self.last_seen.saturating_add(1) };
            (0..calls).for_each(|_| self.exit(&place, None, visit));
        }
    }

    fn thread(&mut self, id: u32, name: String, visit: Visit<'_>) {
        // Executions are written under the id 0.
        let thread = self.threads.entry(id).or_default();
        if id != 0 && (thread.name != name || name.is_empty()) {
            visit(Event::Thread { id, name: &name });
            thread.name = name;
        }
    }

    fn enter(
        &mut self,
        &Place { thread, time: start }: &Place,
        id: u16,
        words: &[u64],
        visit: Visit<'_>,
    ) -> Result<(), &'static str> {
        let function = self.functions.get(&id).ok_or("a call is of no known function")?;
        let Thread { stack, arguments, .. } = self.threads.entry(thread).or_default();
        visit(Event::Enter(Call { function, thread, start, depth: stack.len(), words }));
        stack.push(Frame { function: id, start, first_argument: arguments.len() });
        arguments.extend(words);
        Ok(())
    }

    /// `body` is `None` for a call whose end was not recorded.
    fn exit(
        &mut self,
        &Place { thread, time: end }: &Place,
        body: Option<&[u64]>,
        visit: Visit<'_>,
    ) {
        let state = self.threads.entry(thread).or_default();
        // A process that forks inside a call leaves its child the end without the beginning.
        let Some(Frame { function, start, first_argument }) = state.stack.pop() else { return };
        state.returned = Some((function, end));
        let function = &self.functions[&function];
        let word = |index: usize| body.and_then(|body| body.get(index)).copied();
        let outcome = Outcome {
            end,
            finished: body.is_some(),
            result: function.result.zip(word(0)).map(|(shape, word)| Value::of_word(shape, word)),
            failed: function.result == Some(Shape::Status) && word(0).is_some_and(|word| word != 0),
            output: word(1),
        };
        let (depth, words) = (state.stack.len(), &state.arguments[first_argument..]);
        visit(Event::Exit(Call { function, thread, start, depth, words }, outcome));
        state.arguments.truncate(first_argument);
    }

    fn repeat(&mut self, &Place { thread, time: end }: &Place, count: u64, visit: Visit<'_>) {
        if let Some((function, start)) = &mut self.threads.entry(thread).or_default().returned {
            let function = &self.functions[function];
            visit(Event::Repeat { thread, function, count, start: *start, end });
            *start = end;
        }
    }

    fn packet(
        &self,
        &Place { thread, time }: &Place,
        timed: bool,
        body: &[u64],
        visit: Visit<'_>,
    ) -> Result<(), &'static str> {
        let body = body.try_into().map_err(|_| "a packet has the wrong length")?;
        if let Some(submission) = self.submission(body, time) {
            let depth = self.threads.get(&thread).map_or(0, |thread| thread.stack.len());
            visit(Event::Packet { thread, depth, timed, submission });
        }
        Ok(())
    }

    fn execution(
        &mut self,
        cause: u16,
        body: &[u64],
        visit: Visit<'_>,
    ) -> Result<(), &'static str> {
        let Some((packet, &[launched, submitted, start, end])) = body.split_first_chunk::<10>()
        else {
            return Err("an execution has the wrong length");
        };
        let correction = submitted.saturating_add(1).saturating_sub(start);
        let (start, end) = (start + correction, end.max(start).saturating_add(correction));
        self.last_seen = self.last_seen.max(end);
        let mut idle_before = 0;
        // Kernels that the filter leaves out keep the queue busy all the same.
        if Packet(std::array::from_fn(|word| packet[2 + word])).is_dispatch() {
            let busy_until = self.busy_until.entry(packet[0] as u32).or_insert(start);
            idle_before = start.saturating_sub(*busy_until);
            *busy_until = end.max(*busy_until);
        }
        if let Some(submission) = self.submission(packet, submitted) {
            let cause = self.functions.get(&cause);
            let execution =
                Execution { submission, cause, launched, start, end, correction, idle_before };
            visit(Event::Execution(execution));
        }
        Ok(())
    }

    /// `None` for a dispatch that the filter leaves out.
    fn submission(
        &self,
        &[ids, index, words @ ..]: &[u64; 10],
        time: u64,
    ) -> Option<Submission<'_>> {
        let packet = Packet(words);
        let kernel = if packet.is_dispatch() {
            Some(self.kernels.get(&((ids >> 32) as u32)).unwrap_or(&self.unknown_kernel).as_ref()?)
        } else {
            None
        };
        Some(Submission { queue: ids as u32, index, packet, kernel, time })
    }
}

fn admitted(filter: &Filter, symbol: String) -> Option<Kernel> {
    let name = code_object::demangle(&symbol).unwrap_or_else(|| symbol.clone());
    let without_parameters = name.split('(').next().unwrap_or(&name);
    filter.admits(&[&symbol, &name, without_parameters]).then_some(Kernel { name })
}
