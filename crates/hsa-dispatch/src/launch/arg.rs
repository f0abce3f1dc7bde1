//! One kernel argument.

use bytemuck::Pod;

use super::param::Binding;
use super::parameter::{Class, Kind};
use crate::buffer::{Buffer, Slice, SliceMut, Span};
use crate::lifetime::{Access, Use};

/// What a kernel can take as one argument.
///
/// | Parameter | Pass |
/// |---|---|
/// | a number | the integer or float of that size, or `bool` |
/// | a struct or vector | [`ByValue`], or an array |
/// | a pointer that is read | `&Buffer` or a [`Slice`] |
/// | a pointer that is written | `&mut Buffer` or a [`SliceMut`] |
/// | a pointer that is not tracked | `*const T` or `*mut T` |
/// | an OpenCL `local` pointer | [`Local`] |
/// | a value or a slice that a graph can change | a [`Param`](super::Param), or an [`At`](super::At) |
/// | any of them, chosen at run time | [`Arg`] |
#[expect(private_bounds, reason = "sealed, so that its methods can change")]
pub trait Argument: Describe {}

pub(crate) trait Describe {
    /// That of every value of the type, unless it is known only at run time.
    const CLASS: Option<Class>;
    fn value(&self) -> Value<'_>;

    /// The param of a graph that it comes from.
    #[inline(always)]
    fn binding(&self) -> Option<&Binding> {
        None
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Value<'a> {
    /// For a by-value parameter. `is_number` rules out a pointer inside.
    Bytes { bytes: &'a [u8], align: usize, is_number: bool },
    /// For a parameter of any kind; for a local pointer, the size of its memory.
    Untyped(&'a [u8]),
    /// `used` is its buffer, if that is tracked.
    Pointer { address: u64, used: Option<Use<'a>> },
    /// The bytes of LDS behind a local pointer, or once they are laid out, their offset.
    Local(u32),
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub(crate) fn used(self) -> Option<Use<'a>> {
        match self {
            Self::Pointer { used, .. } => used,
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn class(self) -> Class {
        match self {
            Self::Bytes { bytes, .. } => Class(Kind::ByValue, bytes.len()),
            Self::Untyped(bytes) => Class(Kind::Untyped, bytes.len()),
            Self::Pointer { .. } => Class::POINTER,
            Self::Local(_) => Class::LOCAL,
        }
    }

    /// The bytes that it takes in a kernarg segment.
    #[inline(always)]
    pub(crate) fn size(self) -> usize {
        self.class().1
    }

    /// Whether it may point to memory that is not tracked, which the host may have written.
    #[inline(always)]
    pub(crate) fn is_opaque(self) -> bool {
        match self {
            Self::Bytes { bytes, is_number, .. } => !is_number && bytes.len() >= size_of::<u64>(),
            Self::Untyped(bytes) => bytes.len() >= size_of::<u64>(),
            Self::Pointer { address, used } => used.is_none() && address != 0,
            Self::Local(_) => false,
        }
    }

    #[inline(always)]
    fn plain<T: Pod>(value: &'a T, is_number: bool) -> Self {
        Self::Bytes { bytes: bytemuck::bytes_of(value), align: align_of::<T>(), is_number }
    }

    #[inline(always)]
    pub(crate) fn tracked(span: Span<'a>, access: Access) -> Self {
        Self::Pointer { address: span.address(), used: Some(span.used(access)) }
    }
}

/// An argument whose type is chosen at run time. A slice or vector of them is a launch's [`Args`].
///
/// It is `Copy`, so a kernel that works in place can get one buffer twice:
///
/// ```
/// # use hsa_dispatch::{Arg, Buffer, Grid, Kernel, Result, Stream};
/// # fn f(stream: &mut Stream, add: &Kernel, grid: Grid, mut values: Buffer<u32>) -> Result<()> {
/// let values = Arg::from(&mut values);
/// // SAFETY: add(out, in, amount) stays within the buffer, and may work in place.
/// unsafe { stream.launch(add, grid, (values, values, 1u32)) }
/// # }
/// ```
///
/// [`Args`]: super::Args
#[derive(Debug, Clone, Copy)]
pub struct Arg<'a>(pub(crate) Value<'a>, pub(crate) Option<&'a Binding>);

impl<'a> Arg<'a> {
    /// Any argument, such as `&7u32` or `&Local(512)`. Buffers and slices convert with `into`.
    pub fn new(argument: &'a impl Argument) -> Self {
        Self(argument.value(), argument.binding())
    }

    /// A struct or vector by value. Without metadata it is aligned to its size, up to 8 bytes.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        let align = 1 << bytes.len().trailing_zeros().min(3);
        Self(Value::Bytes { bytes, align, is_number: false }, None)
    }

    /// A number by value, as its little-endian bytes. Unlike [`Arg::bytes`] it cannot hide a pointer.
    pub fn number(bytes: &'a [u8]) -> Self {
        Self(Value::Bytes { bytes, align: bytes.len().next_power_of_two(), is_number: true }, None)
    }

    /// A pointer that is not tracked. 0 is the null pointer.
    pub fn pointer(address: u64) -> Self {
        Self(Value::Pointer { address, used: None }, None)
    }

    /// An OpenCL `local` pointer to this many bytes.
    pub fn local(bytes: u32) -> Self {
        Self(Value::Local(bytes), None)
    }
}

impl<'a, T: Pod> From<Slice<'a, T>> for Arg<'a> {
    fn from(slice: Slice<'a, T>) -> Self {
        Self(Value::tracked(slice.span, Access::Read), None)
    }
}

impl<'a, T: Pod> From<SliceMut<'a, T>> for Arg<'a> {
    fn from(slice: SliceMut<'a, T>) -> Self {
        Self(Value::tracked(slice.span, Access::Write), None)
    }
}

impl<'a, T: Pod> From<&'a Buffer<T>> for Arg<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Slice::from(buffer).into()
    }
}

impl<'a, T: Pod> From<&'a mut Buffer<T>> for Arg<'a> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        SliceMut::from(buffer).into()
    }
}

/// Passes a struct or vector by value. A struct needs [`Pod`], so its padding has to be fields.
///
/// ```
/// use hsa_dispatch::ByValue;
/// use hsa_dispatch::bytemuck::{Pod, Zeroable};
///
/// #[derive(Clone, Copy, Pod, Zeroable)]
/// #[bytemuck(crate = "hsa_dispatch::bytemuck")] // unless you depend on bytemuck yourself
/// #[repr(C)]
/// struct Rotation {
///     theta: f32,
///     position: i32,
/// }
///
/// let argument = ByValue(Rotation { theta: 0.5, position: 7 });
/// ```
#[derive(Debug, Clone, Copy)]
pub struct ByValue<T>(pub T);

/// An OpenCL `local` pointer to this many bytes of LDS.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Local(pub u32);

macro_rules! arguments {
    ($([$($generics:tt)*] $type:ty: $class:expr, $this:ident => $value:expr;)*) => {$(
        impl<$($generics)*> Argument for $type {}
        impl<$($generics)*> Describe for $type {
            const CLASS: Option<Class> = $class;
            #[inline(always)]
            fn value(&self) -> Value<'_> {
                let $this = self;
                $value
            }
        }
    )*};
}

macro_rules! numbers {
    ($($type:ty)*) => {
        arguments! { $([] $type: Some(Class(Kind::ByValue, size_of::<$type>())), number => Value::plain(number, true);)* }
    };
}

numbers!(i8 u8 i16 u16 i32 u32 i64 u64 isize usize f32 f64);

arguments! {
    [] bool: Some(Class(Kind::ByValue, 1)), flag => Value::plain(if *flag { &1u8 } else { &0 }, true);
    [T: Pod] ByValue<T>: Some(Class(Kind::ByValue, size_of::<T>())), value => Value::plain(&value.0, false);
    [T: Pod, const N: usize] [T; N]: Some(Class(Kind::ByValue, size_of::<Self>())), array => Value::plain(array, false);
    [T: Pod] &Buffer<T>: Some(Class::POINTER), buffer => Value::tracked(buffer.span(), Access::Read);
    [T: Pod] &mut Buffer<T>: Some(Class::POINTER), buffer => Value::tracked(buffer.span(), Access::Write);
    [T: Pod] Slice<'_, T>: Some(Class::POINTER), slice => Value::tracked(slice.span, Access::Read);
    [T: Pod] SliceMut<'_, T>: Some(Class::POINTER), slice => Value::tracked(slice.span, Access::Write);
    [T] *const T: Some(Class::POINTER), pointer => Arg::pointer(*pointer as u64).0;
    [T] *mut T: Some(Class::POINTER), pointer => Arg::pointer(*pointer as u64).0;
    [] Local: Some(Class::LOCAL), local => Value::Local(local.0);
}

impl Argument for Arg<'_> {}

impl Describe for Arg<'_> {
    const CLASS: Option<Class> = None;

    #[inline(always)]
    fn value(&self) -> Value<'_> {
        self.0
    }

    #[inline(always)]
    fn binding(&self) -> Option<&Binding> {
        self.1
    }
}
