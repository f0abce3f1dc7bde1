//! The three forms of an argument list: typed values, pointers to values, and one packed buffer.

use std::ffi::c_void;
use std::slice;

use super::arg::{Arg, Argument, Value};
use super::param::Binding;
use super::parameter::signature;
use super::plan::Plan;
use super::walk::{ValuePointer, write_list};
use crate::error::{Result, error};
use crate::lifetime::{Epoch, Use};

/// The explicit arguments of a launch. Hidden ones are filled in for you.
///
/// It is a tuple of up to 24 [`Argument`]s, a slice of [`Arg`]s, an [`ArgList`](super::ArgList),
/// [`ArgPointers`] or [`Packed`]. The
/// count, sizes and kinds are checked against the kernel's metadata. For a kernel that has none,
/// the arguments are packed in order, each at its natural alignment.
#[expect(private_bounds, reason = "sealed, so that its methods can change")]
pub trait Args: Pack {}

pub(crate) trait Pack {
    /// Calls `each` with every argument. Fails if `plan` cannot tell where one ends.
    fn visit(&self, plan: &Plan, each: &mut dyn FnMut(Value<'_>) -> Result<()>) -> Result<()>;

    /// For each argument, the param of a graph that it comes from. The list may end early.
    fn bindings(&self) -> Vec<Option<&Binding>> {
        Vec::new()
    }

    /// Whether a quick look shows nothing against a routine launch. Only then may `write` replace `visit`.
    #[inline(always)]
    fn may_fit(&self, _plan: &Plan) -> bool {
        false
    }

    /// Whether they are sure to fit, for a caller that writes them itself. If not, they still may.
    #[inline(always)]
    fn are_routine(&self, plan: &Plan) -> bool {
        self.may_fit(plan)
    }

    /// See [`Value::is_opaque`].
    #[inline(always)]
    fn are_opaque(&self, plan: &Plan) -> bool {
        plan.may_hold_pointers
    }

    /// Whether `write` is a loop.
    #[inline(always)]
    fn is_list(&self) -> bool {
        false
    }

    /// Whether the use of each of their buffers passes `test`.
    #[inline(always)]
    fn all_uses(&self, _test: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        true
    }

    /// Whether it keeps its buffers without borrowing them.
    fn owns_buffers(&self) -> bool {
        false
    }

    /// Writes them for a stream at `epoch`, or gives up at the first that may not fit.
    ///
    /// # Safety
    /// [`Plan::may_be_routine`] holds for them, and `segment` has room for the plan's segment. If
    /// `is_lean`, so is the plan.
    #[inline(always)]
    unsafe fn write(
        &self,
        _plan: &Plan,
        _segment: *mut u8,
        _epoch: &Epoch,
        _is_lean: bool,
    ) -> Option<Written> {
        None
    }
}

/// What [`Pack::write`] saw on its way, as bits. With `bool`s, an `Option` of it would hide its `None`
/// in one of them, which the fast path would then have to test.
#[derive(Clone, Copy)]
pub(crate) struct Written(u8);

impl Written {
    const OPAQUE: u8 = 1;
    const STALE: u8 = 2;

    #[inline(always)]
    pub(super) fn new(is_opaque: bool, are_current: bool) -> Self {
        Self(u8::from(is_opaque) * Self::OPAQUE + u8::from(!are_current) * Self::STALE)
    }

    /// Of arguments that are only bytes.
    #[inline(always)]
    fn untyped(plan: &Plan) -> Option<Self> {
        Some(Self::new(plan.may_hold_pointers, true))
    }

    /// Adds what one more argument shows. A branch of its own costs the usual one less than a sum.
    #[cold]
    #[inline(always)]
    pub(super) fn add(&mut self, is_opaque: bool, is_current: bool) {
        self.0 |= Self::new(is_opaque, is_current).0;
    }

    /// See [`Value::is_opaque`].
    #[inline(always)]
    pub(crate) fn is_opaque(self) -> bool {
        self.0 & Self::OPAQUE != 0
    }

    /// See [`Use::is_current`].
    #[inline(always)]
    pub(crate) fn are_current(self) -> bool {
        self.0 & Self::STALE == 0
    }
}

/// # Safety
/// `to` has room for the value.
#[inline(always)]
pub(crate) unsafe fn write_value(value: Value<'_>, to: *mut u8) {
    // SAFETY: the caller vouches for the room, which is kernarg memory that no value borrows.
    unsafe {
        match value {
            Value::Bytes { bytes, .. } | Value::Untyped(bytes) => {
                to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
            }
            Value::Pointer { address, .. } => to.cast::<u64>().write_unaligned(address),
            Value::Local(offset) => to.cast::<u32>().write_unaligned(offset),
        }
    }
}

macro_rules! tuple {
    ($($name:ident $index:tt)*) => {
        impl<$($name: Argument),*> Args for ($($name,)*) {}

        #[allow(unused_variables, unused_unsafe, reason = "the empty tuple uses nothing")]
        impl<$($name: Argument),*> Pack for ($($name,)*) {
            #[inline(always)]
            fn visit(&self, _: &Plan, each: &mut dyn FnMut(Value<'_>) -> Result<()>) -> Result<()> {
                $(each(self.$index.value())?;)*
                Ok(())
            }

            fn bindings(&self) -> Vec<Option<&Binding>> {
                vec![$(self.$index.binding()),*]
            }

            #[inline(always)]
            fn may_fit(&self, plan: &Plan) -> bool {
                if false $(|| $name::CLASS.is_none())* {
                    return plan.slots.len() == <[()]>::len(&[$(_ = $index),*]);
                }
                plan.signature == const { signature(&[$($name::CLASS),*]) }
            }

            #[inline(always)]
            fn are_routine(&self, plan: &Plan) -> bool {
                match false $(|| $name::CLASS.is_none())* {
                    true => plan.takes([$(self.$index.value()),*].into_iter()),
                    false => self.may_fit(plan),
                }
            }

            #[inline(always)]
            fn are_opaque(&self, _: &Plan) -> bool {
                false $(|| self.$index.value().is_opaque())*
            }

            #[inline(always)]
            fn all_uses(&self, test: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
                true $(&& self.$index.value().used().is_none_or(&mut *test))*
            }

            #[inline(always)]
            unsafe fn write(&self, plan: &Plan, segment: *mut u8, epoch: &Epoch, is_lean: bool) -> Option<Written> {
                if false $(|| $name::CLASS.is_none())* {
                    // SAFETY: the caller vouches for the segment, and `may_fit` has compared the count.
                    return unsafe { write_list::<Value<'_>>(&[$(self.$index.value()),*], plan, segment, epoch, is_lean) };
                }
                // SAFETY: the signatures agree, so each value has its parameter's size, and the
                // parser has checked that each parameter lies within the segment.
                unsafe { $(write_value(self.$index.value(), segment.add(plan.offsets[$index] as usize));)* }
                Some(Written::new(self.are_opaque(plan), self.all_uses(&mut |used| used.is_current(epoch))))
            }
        }
    };
}

macro_rules! tuples {
    ([$($done:tt)*]) => { tuple!($($done)*); };
    ([$($done:tt)*] $name:ident $index:tt $($rest:tt)*) => {
        tuple!($($done)*);
        tuples!([$($done)* $name $index] $($rest)*);
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12 N 13 O 14 P 15 Q 16 R 17 S 18 T 19 U 20 V 21 W 22 X 23);

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty;)*) => {$(
        impl<$($generics)*> Args for $list {}
        impl<$($generics)*> Pack for $list {
            fn visit(&self, _: &Plan, each: &mut dyn FnMut(Value<'_>) -> Result<()>) -> Result<()> {
                self.iter().try_for_each(|arg| each(arg.0))
            }

            fn bindings(&self) -> Vec<Option<&Binding>> {
                self.iter().map(|arg| arg.1).collect()
            }

            #[inline(always)]
            fn may_fit(&self, plan: &Plan) -> bool {
                plan.slots.len() == self.len()
            }

            #[inline]
            fn are_routine(&self, plan: &Plan) -> bool {
                plan.takes(self.iter().map(|arg| arg.0))
            }

            #[inline]
            fn are_opaque(&self, _: &Plan) -> bool {
                self.iter().any(|arg| arg.0.is_opaque())
            }

            #[inline(always)]
            fn is_list(&self) -> bool {
                true
            }

            #[inline]
            fn all_uses(&self, test: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
                self.iter().filter_map(|arg| arg.0.used()).all(test)
            }

            #[inline(always)]
            unsafe fn write(&self, plan: &Plan, segment: *mut u8, epoch: &Epoch, is_lean: bool) -> Option<Written> {
                // SAFETY: the caller vouches for the segment, and `may_fit` has compared the count.
                unsafe { write_list(&self[..], plan, segment, epoch, is_lean) }
            }
        }
    )*};
}

lists! {
    [] &[Arg<'_>];
    [] &Vec<Arg<'_>>;
    [const N: usize] &[Arg<'_>; N];
}

/// One pointer to each argument's value, as `hipModuleLaunchKernel` takes them.
///
/// The kernel's metadata gives the sizes. Buffers that are passed this way are not tracked. For an
/// OpenCL `local` pointer, the value is its size in bytes as a `u32`.
///
/// It stays on the thread that vouched for the pointers:
///
/// ```compile_fail,E0277
/// # fn f(arguments: hsa_dispatch::ArgPointers<'static>) {
/// std::thread::spawn(move || drop(arguments));
/// # }
/// ```
#[derive(Debug, Clone, Copy)]
pub struct ArgPointers<'a>(&'a [*const c_void]);

impl<'a> ArgPointers<'a> {
    /// # Safety
    /// While the result is used, each pointer that is not null can be read for the size of the
    /// kernel's parameter at its position.
    #[inline]
    pub unsafe fn new(pointers: &'a [*const c_void]) -> Self {
        Self(pointers)
    }
}

impl Args for ArgPointers<'_> {}

impl Pack for ArgPointers<'_> {
    fn visit(&self, plan: &Plan, each: &mut dyn FnMut(Value<'_>) -> Result<()>) -> Result<()> {
        let parameters = plan.parameters.as_deref().or(self.0.is_empty().then_some(&[]));
        let parameters = parameters.ok_or_else(|| {
            error!(Arguments, "it has no metadata to give the sizes of the arguments")
                .with_fix("pass them as one packed buffer")
        })?;
        plan.check_count(self.0.len())?;
        for (index, (parameter, pointer)) in parameters.iter().zip(self.0).enumerate() {
            if pointer.is_null() {
                let fix = "pass the address of each value, even if the value is a null pointer";
                return Err(
                    error!(Arguments, "the pointer to argument {index} is null").with_fix(fix)
                );
            }
            // SAFETY: the caller of `new` vouched for this many bytes.
            let bytes = unsafe { slice::from_raw_parts(pointer.cast(), parameter.class.1) };
            each(Value::Untyped(bytes))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn may_fit(&self, plan: &Plan) -> bool {
        plan.slots.len() == self.0.len()
    }

    #[inline]
    fn are_routine(&self, plan: &Plan) -> bool {
        plan.parameters.as_ref().is_some_and(|parameters| parameters.len() == self.0.len())
            && !self.0.contains(&std::ptr::null())
    }

    #[inline(always)]
    fn is_list(&self) -> bool {
        true
    }

    #[inline(always)]
    unsafe fn write(
        &self,
        plan: &Plan,
        segment: *mut u8,
        epoch: &Epoch,
        is_lean: bool,
    ) -> Option<Written> {
        // SAFETY: an entry is just a pointer, the caller vouches for the segment, and `may_fit` has
        // compared the count.
        unsafe {
            let list = slice::from_raw_parts(self.0.as_ptr().cast::<ValuePointer>(), self.0.len());
            write_list(list, plan, segment, epoch, is_lean)?;
        }
        Written::untyped(plan)
    }
}

/// The explicit arguments in one buffer, each at the offset that the kernel expects.
///
/// As in HIP, bytes after the kernel's last argument are ignored, so one struct can serve a family
/// of kernels. Buffers that are passed this way are not tracked.
#[derive(Debug, Clone, Copy)]
pub struct Packed<'a>(pub &'a [u8]);

impl<'a> Packed<'a> {
    /// The bytes of a struct.
    #[inline]
    pub fn of(arguments: &'a impl bytemuck::NoUninit) -> Self {
        Self(bytemuck::bytes_of(arguments))
    }
}

impl Args for Packed<'_> {}

impl Pack for Packed<'_> {
    fn visit(&self, plan: &Plan, each: &mut dyn FnMut(Value<'_>) -> Result<()>) -> Result<()> {
        let Some(parameters) = &plan.parameters else { return each(Value::Untyped(self.0)) };
        if self.0.len() < plan.explicit_end {
            let sizes =
                format!("{} bytes, but the packed buffer has {}", plan.explicit_end, self.0.len());
            let fix = "lay the buffer out as `hsa-dispatch inspect` shows";
            return Err(error!(Arguments, "its arguments take {sizes}").with_fix(fix));
        }
        parameters.iter().try_for_each(|it| each(Value::Untyped(&self.0[it.offset..it.end()])))
    }

    #[inline(always)]
    fn may_fit(&self, plan: &Plan) -> bool {
        self.0.len() >= plan.explicit_end
    }

    #[inline(always)]
    unsafe fn write(&self, plan: &Plan, segment: *mut u8, _: &Epoch, _: bool) -> Option<Written> {
        // SAFETY: the buffer has at least this size, and the parameters lie within the segment.
        unsafe { segment.copy_from_nonoverlapping(self.0.as_ptr(), plan.explicit_end) };
        Written::untyped(plan)
    }
}
