//! The paths, and where each takes part. `paths::Context::launchers` sets each up.

use super::names::named;
use super::{Factor, Scenario};

named! {
    /// A way to launch a kernel.
    Path {
        Launch "launch" "Stream::launch, which checks every launch",
        Prepared "prepared" "Stream::submit of a launch that was checked once",
        Graph "graph" "Stream::replay of a recorded graph",
        Hsad "hsad" "hsad_launch of the C library",
        Resident "resident" "Resident::post to a kernel that stays on the GPU",
        Echo "echo" "One word to a polling kernel and back: the floor of the link",
        Hip "hip" "hipModuleLaunchKernel",
        HipGraph "hip-graph" "hipGraphLaunch of explicit kernel nodes",
        CApi "c-api" "A C loop through the HSA API, with no checks",
        CInline "c-inline" "A C loop with inline atomics and doorbell, with no checks",
        Pm4 "pm4" "Stream::replay of a graph as retained PM4, which can reset the GPU",
        Dispatcher "dispatcher" "Your own, from --dispatcher",
    }
}

impl Path {
    /// Whether `scenario` has rows for it.
    #[rustfmt::skip]
    pub fn takes_part_in(self, scenario: Scenario) -> bool {
        use Scenario::*;
        let scenarios: &[Scenario] = match self {
            Self::Launch => &[
                Enqueue, EnqueueV5, EnqueueShared, EventWait, RoundTrip, Stages, Burst, Chain,
                PingPong, Producers, ArrivalRate, ModuleLoad, FirstDispatch, KernargSize,
                KernargPlace, LiveBuffers, LaunchCount, Operations, Step,
            ],
            Self::Prepared => &[
                Enqueue, EnqueueV5, EnqueueShared, RoundTrip, Stages, Burst, Chain, Queues,
                ArrivalRate, Idle, FirstDispatch, FenceScope, BarrierBit, WaitMode, KernargSize,
                KernargPlace, QueueSize, Operations,
            ],
            Self::Graph => &[Enqueue, GraphReplay, Step, RoundTrip, Burst, Chain, FirstDispatch],
            Self::Pm4 => &[Enqueue, GraphReplay, Step, RoundTrip, Burst, Chain],
            Self::Hsad => &[Operations],
            Self::Resident => &[Enqueue, RoundTrip, Chain],
            Self::Echo => &[RoundTrip],
            Self::Hip => &[
                Enqueue, EnqueueV5, EnqueueShared, EventWait, RoundTrip, Burst, Chain, PingPong,
                Producers, Queues, ArrivalRate, Idle, ModuleLoad, FirstDispatch, KernargSize,
                Operations, Step,
            ],
            Self::HipGraph => &[Enqueue, GraphReplay, Step, RoundTrip, Chain, FirstDispatch],
            Self::CApi => &[Enqueue, RoundTrip, Burst, Chain, ArrivalRate, FirstDispatch],
            Self::CInline => &[
                Enqueue, EnqueueV5, GraphReplay, RoundTrip, Burst, Chain, Queues, ArrivalRate, Idle,
                FirstDispatch,
            ],
            Self::Dispatcher => &[
                Enqueue, EnqueueV5, RoundTrip, Burst, Chain, Queues, ArrivalRate, Idle, KernargSize,
            ],
        };
        scenarios.contains(&scenario)
    }

    /// Whether it runs without being named in `--path`.
    pub fn is_usual(self) -> bool {
        !matches!(self, Self::Pm4 | Self::Dispatcher)
    }

    /// Whether it can take any level of `factor`. If not, it only runs at the usual level.
    pub(crate) fn follows(self, factor: Factor) -> bool {
        use Factor::*;
        match self {
            // A dispatcher is asked when it is set up.
            Self::Launch | Self::Prepared | Self::Graph | Self::Pm4 | Self::Dispatcher => true,
            Self::Hsad | Self::Echo => false,
            Self::Resident => matches!(factor, WaitMode | KernargPlace),
            Self::Hip => matches!(factor, BarrierBit | KernargSize | Queues),
            Self::HipGraph => matches!(factor, KernargSize | Queues),
            Self::CApi | Self::CInline => !matches!(factor, WaitMode | KernargPlace),
        }
    }

    /// Whether it goes through HIP.
    pub fn is_hip(self) -> bool {
        matches!(self, Self::Hip | Self::HipGraph)
    }
}
