//! What a kernel takes, and whether an argument fits it.

use std::fmt;

use code_object::ArgKind;

use super::arg::Value;

/// The kind of an argument or a parameter, and its size in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Class(pub(super) Kind, pub(super) usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    ByValue,
    Pointer,
    Local,
    Untyped,
}

impl Class {
    pub(super) const POINTER: Self = Self(Kind::Pointer, 8);
    pub(super) const LOCAL: Self = Self(Kind::Local, 4);

    /// Whether an argument of this class can be passed for `parameter`. Equal classes always can,
    /// so a routine launch only compares them, or their [`signature`]s.
    #[inline(always)]
    pub(super) fn fits(self, parameter: Self) -> bool {
        let either_is = |kind| self.0 == kind || parameter.0 == kind;
        self.1 == parameter.1
            && (self.0 == parameter.0 || either_is(Kind::Untyped) && !either_is(Kind::Local))
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::POINTER => f.write_str("a buffer or a pointer"),
            Self::LOCAL => f.write_str("a size of local memory"),
            Self(Kind::Pointer | Kind::Local, size) => write!(f, "a pointer of {size} bytes"),
            Self(_, size) => write!(f, "a value of {size} bytes"),
        }
    }
}

/// Hashes a list of classes, at compile time for a tuple. Each step is a bijection, so lists that
/// differ in one place never collide, and others with a chance of about 2⁻⁶⁴.
pub(super) const fn signature(mut classes: &[Option<Class>]) -> u64 {
    let mut hash = 0x9e37_79b9_7f4a_7c15_u64;
    while let [Some(Class(kind, size)), rest @ ..] = classes {
        hash = (hash ^ (*kind as u64) << 62 ^ *size as u64).wrapping_mul(0xff51_afd7_ed55_8ccd);
        (hash, classes) = (hash ^ hash >> 29, rest);
    }
    hash
}

/// Where a kernel takes one explicit argument.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Parameter {
    pub(super) class: Class,
    pub(super) offset: usize,
    /// For a local pointer, the alignment of its memory if that is known.
    pub(super) local_align: Option<u32>,
}

impl Parameter {
    pub(super) fn declared(arg: &code_object::Arg) -> Self {
        use ArgKind::*;
        let kind = match arg.kind {
            ByValue => Kind::ByValue,
            // All but the first are addresses of descriptors that the caller has built.
            GlobalBuffer | Image | Sampler | Pipe | Queue => Kind::Pointer,
            DynamicSharedPointer => Kind::Local,
            _ => Kind::Untyped,
        };
        let class = Class(kind, arg.size as usize);
        Self { class, offset: arg.offset as usize, local_align: arg.pointee_align }
    }

    /// What a kernel without metadata is taken to have for `value`: the next place from `end`.
    pub(super) fn assumed(value: Value<'_>, end: usize) -> Self {
        let align = match value {
            Value::Bytes { align, .. } => align,
            Value::Untyped(_) => 1,
            _ => value.class().1,
        };
        Self { class: value.class(), offset: end.next_multiple_of(align), local_align: None }
    }

    pub(super) fn end(&self) -> usize {
        self.offset + self.class.1
    }
}

/// A [`Parameter`] in one word.
#[derive(Debug, Clone, Copy)]
pub(super) struct Slot {
    offset: u32,
    /// The kind above the size.
    class: u32,
}

impl Slot {
    /// Copying a larger one takes far longer than the slow path.
    pub(super) fn of(parameter: &Parameter) -> Option<Self> {
        let (offset, size) =
            (parameter.offset.try_into().ok()?, parameter.class.1.try_into().ok()?);
        Some(Self { offset, class: Self::class(parameter.class.0, size) })
    }

    #[inline(always)]
    fn class(kind: Kind, size: u16) -> u32 {
        (kind as u32) << u16::BITS | u32::from(size)
    }

    #[inline(always)]
    pub(super) fn is(&self, Class(kind, size): Class) -> bool {
        size.try_into().is_ok_and(|size| self.class == Self::class(kind, size))
    }

    #[inline(always)]
    pub(super) fn size(&self) -> usize {
        (self.class as u16).into()
    }

    #[inline(always)]
    pub(super) fn within(&self, segment: *mut u8) -> *mut u8 {
        segment.wrapping_add(self.offset as usize)
    }
}
