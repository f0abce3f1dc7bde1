//! The kernel descriptor (LLVM's AMDGPUUsage, "Kernel Descriptor").

use bytemuck::pod_read_unaligned;

/// What the packet processor reads at a kernel object, from code objects of any version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelDescriptor {
    /// The fixed LDS bytes of a group.
    pub group_segment_size: u32,
    /// The fixed scratch bytes of a work-item.
    pub private_segment_size: u32,
    /// The bytes of arguments. Many producers leave it 0, which means unspecified.
    pub kernarg_size: u32,
    /// From the descriptor to the first instruction.
    pub entry_offset: i64,
    /// The two resource registers, `COMPUTE_PGM_RSRC1` and `COMPUTE_PGM_RSRC2`.
    pub resources: [u32; 2],
    /// The bits that enable user SGPRs, wave32 and a dynamic stack.
    pub properties: u32,
    /// The third resource register, `COMPUTE_PGM_RSRC3`. Version 2 has none.
    pub rsrc3: u32,
    /// The words of arguments that are preloaded into SGPRs in bits 6:0, and their offset above.
    pub kernarg_preload: u16,
}

impl KernelDescriptor {
    pub(super) const SIZE: usize = 64;
    /// The size of `amd_kernel_code_t`, which version 2 has instead.
    pub(super) const V2_SIZE: usize = 256;

    pub(super) fn parse(bytes: &[u8]) -> Self {
        let word = |at: usize| pod_read_unaligned::<u32>(&bytes[at..at + 4]);
        let is_v2 = bytes.len() == Self::V2_SIZE;
        Self {
            group_segment_size: word(if is_v2 { 64 } else { 0 }),
            private_segment_size: word(if is_v2 { 60 } else { 4 }),
            kernarg_size: word(if is_v2 { 72 } else { 8 }),
            entry_offset: pod_read_unaligned(&bytes[16..24]),
            resources: [word(48), word(52)],
            properties: if is_v2 { word(56) } else { word(56) & 0xffff },
            rsrc3: if is_v2 { 0 } else { word(44) },
            kernarg_preload: if is_v2 { 0 } else { (word(56) >> 16) as u16 },
        }
    }
}
