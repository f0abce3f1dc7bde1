//! Blits: copies and fills by a kernel of the library, each as one packet in the stream's own queue.

use bytemuck::{Pod, Zeroable};
use code_object::Container;

use super::once::OncePerGpu;
use super::{Rows, Stream};
use crate::buffer::Span;
use crate::error::{Result, error};
use crate::executable::{Executable, KernelSymbol, Loader, targets_of, unloadable};
use crate::lifetime::{Use, Uses};
use crate::memory::KernargLayout;
use crate::packet::{DispatchPacket, Header, Packet, PacketKind, Scope};
use crate::progress::{Given, Request, barrier_packet};
use crate::runtime::Gpu;
use crate::signal::{Wait, Waiting};

const CODE: &[u8] = include_bytes!("../../kernels/blit.hsaco");
const GROUP_SIZE: u64 = 64;
/// What one work-item moves at a time.
const CHUNK_BYTES: u64 = 16;
/// Up to this many bytes from the host travel with the arguments, and need no staging.
pub(crate) const LARGEST_INLINE: usize = 256;

/// The arguments of both kernels, as `kernels/blit.hip` has them.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Blit {
    pub(crate) to: u64,
    /// If it is 0, the source is *inline*: it follows this struct in the kernarg segment.
    pub(crate) from: u64,
    width: u64,
    rows: u64,
    to_pitch: u64,
    from_pitch: u64,
    /// The bytes of a fill's pattern, or 0 for a copy.
    period: u64,
    work_items: u64,
}

impl Blit {
    /// `rows` counts bytes.
    #[inline(always)]
    pub(crate) fn copy(to: Span<'_>, from: Option<Span<'_>>, rows: Rows) -> Self {
        Self {
            to: to.address(),
            from: from.map_or(0, Span::address),
            width: rows.width as u64,
            rows: rows.count as u64,
            to_pitch: rows.to_pitch as u64,
            from_pitch: rows.from_pitch as u64,
            ..Self::zeroed()
        }
    }

    #[inline(always)]
    pub(crate) fn fill(to: Span<'_>, pattern: Option<Span<'_>>, period: usize) -> Self {
        Self { period: period as u64, ..Self::copy(to, pattern, Rows::one(to.bytes)) }
    }

    /// The kernarg segment of a blit with this many inline bytes.
    #[inline(always)]
    pub(crate) fn segment(&self, inline: usize) -> KernargLayout {
        // The fill kernel loads a chunk of them in any case.
        let inline = (inline as u64).max(if self.period == 0 { 0 } else { CHUNK_BYTES });
        KernargLayout::new(size_of::<Self>() as u64 + inline, 1)
    }
}

/// The two kernels on one GPU. They are never unloaded.
#[derive(Debug)]
pub(crate) struct Blitter {
    copy: KernelSymbol,
    fill: KernelSymbol,
    /// Enough to keep every compute unit busy. Beyond it, work-items loop.
    most_work_items: u64,
    _executable: Executable,
}

impl Blitter {
    /// Loads them at the first call for a GPU.
    pub(crate) fn of(gpu: Gpu, wait: Wait) -> Result<&'static Self> {
        static BLITTERS: OncePerGpu<Blitter> = OncePerGpu::new("load", 10, Blitter::load);
        BLITTERS.get(gpu, wait)
    }

    /// The one of its kernels that a packet names.
    #[cfg(feature = "pm4")]
    pub(crate) fn kernel_at(&self, object: u64) -> &KernelSymbol {
        if object == self.copy.object { &self.copy } else { &self.fill }
    }

    fn load(gpu: Gpu) -> Result<Self> {
        let container = Container::parse(CODE).map_err(unloadable)?;
        let object = container.select(&targets_of(gpu)).next().and_then(Result::ok);
        let object = object.ok_or_else(|| error!(Unsupported, "the library has none for {gpu}"))?;
        let executable = Executable::from_bytes(gpu, object.bytes(), Loader::Reader)?;
        Ok(Self {
            copy: executable.kernel("hsad_copy")?,
            fill: executable.kernel("hsad_fill")?,
            most_work_items: u64::from(gpu.properties().compute_units.max(1)) * 8 * GROUP_SIZE,
            _executable: executable,
        })
    }

    /// Fills the segment at `address`, and returns the packet that uses it.
    ///
    /// # Safety
    /// The blit's [segment](Blit::segment) at `address` is the caller's to write.
    #[inline(always)]
    pub(crate) unsafe fn write(&self, blit: Blit, inline: &[u8], address: u64) -> DispatchPacket {
        let chunks = blit.width.div_ceil(CHUNK_BYTES) * blit.rows;
        let work_items =
            ((chunks.saturating_sub(1) | (GROUP_SIZE - 1)) + 1).min(self.most_work_items);
        let segment = std::ptr::with_exposed_provenance_mut::<Blit>(address as usize);
        // SAFETY: the caller vouches for the segment, which no value of the program's lies in.
        unsafe {
            segment.write_unaligned(Blit { work_items, ..blit });
            segment.add(1).cast::<u8>().copy_from_nonoverlapping(inline.as_ptr(), inline.len());
        }
        DispatchPacket {
            group_size: [GROUP_SIZE as u16, 1, 1],
            grid_size: [work_items as u32, 1, 1],
            kernel_object: if blit.period == 0 { self.copy.object } else { self.fill.object },
            kernarg_address: address,
            ..DispatchPacket::default()
        }
    }
}

/// A blit with all that a stream needs to queue it.
pub(super) struct Job<'a, const USES: usize> {
    pub(super) blit: Blit,
    pub(super) inline: &'a [u8],
    pub(super) uses: [Use<'a>; USES],
    /// The source is pinned memory, which the host can write unseen.
    pub(super) is_from_host: bool,
    /// So is the target, which the host may be polling.
    pub(super) is_to_host: bool,
}

impl Stream {
    /// Whether its copies can be blits. If not, the engines do them.
    #[inline(always)]
    pub(super) fn blitter(&mut self) -> Option<&'static Blitter> {
        self.blitter.or_else(|| self.load_blitter())
    }

    #[cold]
    fn load_blitter(&mut self) -> Option<&'static Blitter> {
        self.blitter = Blitter::of(self.gpu(), self.submitter.wait()).ok();
        self.blitter
    }

    /// # Safety
    /// The blit stays within the resources of its uses, and its inline bytes.
    #[inline(always)]
    pub(super) unsafe fn blit<const USES: usize>(
        &mut self,
        blitter: &Blitter,
        job: Job<'_, USES>,
        waiting: Option<&mut Waiting>,
    ) -> Result<()> {
        let release = if job.is_to_host { Scope::System } else { Scope::Agent };
        let kernargs = Some(job.blit.segment(job.inline.len()));
        // SAFETY: the segment is this blit's.
        let packet = |given: Given<'_>| unsafe {
            Packet::from(blitter.write(job.blit, job.inline, given.kernargs))
        };
        let header =
            |given: Given<'_>| given.headers[usize::from(job.is_from_host)].with_release(release);
        let request = Request { kernargs, ..Request::new(&job.uses) };
        // SAFETY: the caller vouches for the blit.
        unsafe {
            if !self.has_had_own_ordering
                && self
                    .submitter
                    .try_submit(request, |given| (header(given), packet(given)))
                    .is_some()
            {
                return Ok(());
            }
            // A copy, so that the fast path can keep the original in registers.
            let Job { blit, inline, uses, is_from_host, .. } = job;
            self.blit_slowly(blitter, (blit, inline), &{ uses }, (is_from_host, release), waiting)
        }
    }

    /// # Safety
    /// As for [`Stream::blit`].
    #[cold]
    #[inline(never)]
    unsafe fn blit_slowly(
        &mut self,
        blitter: &Blitter,
        (blit, inline): (Blit, &[u8]),
        uses: &dyn Uses,
        (is_from_host, release): (bool, Scope),
        waiting: Option<&mut Waiting>,
    ) -> Result<()> {
        // The launches around it may lack the fences and the barrier bit that it relies on.
        let is_fenced = self.has_had_own_ordering;
        let before = [Packet { header: Header::new(PacketKind::BARRIER_AND), ..barrier_packet() }];
        let request = Request {
            leading: &before[..usize::from(is_fenced)],
            kernargs: Some(blit.segment(inline.len())),
            is_fenced_off: self.ordering.is_some_and(|it| !it.barrier || it.acquire == Scope::None),
            ..Request::new(uses)
        };
        let mut own = self.submitter.wait().start();
        // SAFETY: the segment is this blit's, and the caller vouches for the rest.
        unsafe {
            self.submitter.submit(&request, waiting.unwrap_or(&mut own), &mut |given| {
                let usual = given.headers[usize::from(is_from_host)].with_release(release);
                let header = if is_fenced { Header::new(PacketKind::DISPATCH) } else { usual };
                Packet { header, ..blitter.write(blit, inline, given.kernargs).into() }
            })
        }?;
        self.has_had_own_ordering = self.ordering.is_some();
        Ok(())
    }
}
