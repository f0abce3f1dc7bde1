//! The scenarios.

use super::names::named;

named! {
    /// A question that the benchmark answers.
    Scenario {
        Enqueue "enqueue" "Host time to queue a launch",
        EnqueueV5 "enqueue-v5" "Host time to queue the v5 kernel, with its hidden arguments",
        EnqueueShared "enqueue-shared" "Host time to queue a launch on a queue that threads can share",
        EventWait "event-wait" "Host time to record an event and make another stream wait for it",
        GraphReplay "graph-replay" "Host time for each packet of a graph",
        Operations "operations" "Host time for each copy, fill and kind of launch of a decode loop",
        Step "step" "Host time to queue a step, which has 3 copies and 16 changing values for each 40 launches",
        RoundTrip "round-trip" "One launch and the spinning wait for it",
        Stages "stages" "The parts of a round trip, from the GPU's timestamps",
        Burst "burst" "Time for each of many independent launches, until the last completes",
        Chain "chain" "Time for each of many dependent launches, until the last completes",
        PingPong "ping-pong" "Time for each hop of work that alternates between two streams",
        Producers "producers" "Time for each launch when several threads feed one queue",
        Queues "queues" "Time for each launch when one thread feeds several queues",
        ArrivalRate "arrival-rate" "Time from when a launch was due until it completes",
        Idle "idle" "A round trip after the GPU has been idle",
        ModuleLoad "module-load" "Loading a code object from memory and finding a kernel",
        FirstDispatch "first-dispatch" "From the start of a process until its first kernel completes",
        FenceScope "fence-scope" "Time for each launch of a chain, by the scope of its fences",
        BarrierBit "barrier-bit" "Time for each of 100 launches, with and without the barrier bit",
        WaitMode "wait-mode" "A round trip, by the way of waiting",
        KernargSize "kernarg-size" "Host time to queue a launch, by the size of its arguments",
        KernargPlace "kernarg-place" "Time for each launch of a chain, by where its arguments are",
        QueueSize "queue-size" "Time for each of 1000 launches, by the size of the ring",
        LiveBuffers "live-buffers" "Host time to queue a launch, by the number of live buffers",
        LaunchCount "launch-count" "Host time to queue a launch, by the number of launches before it",
    }
}

impl Scenario {
    /// Whether it times the calling thread alone, so that the device has no part in the figure.
    pub fn is_host_side(self) -> bool {
        use Scenario::*;
        matches!(
            self,
            Enqueue
                | EnqueueV5
                | EnqueueShared
                | EventWait
                | GraphReplay
                | Operations
                | Step
                | KernargSize
                | LiveBuffers
                | LaunchCount
        )
    }

    /// What the `size` of its rows counts.
    pub fn size_unit(self) -> &'static str {
        match self {
            Self::GraphReplay => "nodes",
            Self::Step | Self::Burst | Self::Chain | Self::LaunchCount => "launches",
            Self::Producers => "threads",
            Self::Queues => "queues",
            Self::ArrivalRate => "per second",
            Self::Idle => "ms idle",
            Self::KernargSize => "bytes",
            Self::QueueSize => "packets",
            Self::LiveBuffers => "buffers",
            _ => "",
        }
    }

    /// Why it cannot run the user's kernel, if it cannot.
    pub(crate) fn refuses_user_kernel(self) -> Option<&'static str> {
        match self {
            Self::EnqueueV5 => Some("it is `enqueue` with one fixed kernel, so use `enqueue`"),
            Self::KernargSize => Some("a kernel fixes the size of its own arguments"),
            Self::Operations => Some("it times copies and fills, and `enqueue` times a launch"),
            Self::Step => Some("each of its launches and copies has to feed the next"),
            Self::EventWait => Some("it times events, and no launch"),
            _ => None,
        }
    }
}
