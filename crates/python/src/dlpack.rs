//! DLPack's capsules and deleters. `_dlpack.py` has the protocol's methods and its rules for streams.

use std::ffi::{CStr, c_void};
use std::{mem, ptr, slice};

use hsa_dispatch::raw::sys::*;
use hsa_dispatch::{Buffer, Error, ErrorKind, Gpu, Result};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::error::{OrRaise, invalid, raise};
use crate::memory::Memory;
use crate::runtime;
use crate::threads::{blocking, defer, has_ended};

const VERSION: [u32; 2] = [1, 1];
const READ_ONLY: u64 = 1;
const IS_COPY: u64 = 2;
/// NumPy's limit.
const MOST_DIMENSIONS: i32 = 64;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(to_capsule, module)?)?;
    module.add_function(wrap_pyfunction!(from_capsule, module)?)
}

/// `DLTensor`. Strides count elements.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    /// Its type and its index.
    device: [i32; 2],
    dimensions: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensor`.
#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

const _: () = assert!(size_of::<Legacy>() == 64 && size_of::<Versioned>() == 80);

/// What the two forms have in common.
trait Managed: Sized + 'static {
    /// The names of its capsule, before and after a consumer has taken it.
    const NAMES: [&CStr; 2];
    fn new(tensor: Tensor, context: *mut c_void, flags: u64) -> Self;
    fn context(&self) -> *mut c_void;
    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)>;
    fn contents(&self) -> Result<(&Tensor, u64)>;
}

impl Managed for Legacy {
    const NAMES: [&CStr; 2] = [c"dltensor", c"used_dltensor"];

    fn new(tensor: Tensor, context: *mut c_void, _: u64) -> Self {
        Self { tensor, context, deleter: Some(delete_ours) }
    }

    fn context(&self) -> *mut c_void {
        self.context
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    fn contents(&self) -> Result<(&Tensor, u64)> {
        Ok((&self.tensor, 0))
    }
}

impl Managed for Versioned {
    const NAMES: [&CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];

    fn new(tensor: Tensor, context: *mut c_void, flags: u64) -> Self {
        Self { version: VERSION, context, deleter: Some(delete_ours), flags, tensor }
    }

    fn context(&self) -> *mut c_void {
        self.context
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    fn contents(&self) -> Result<(&Tensor, u64)> {
        match self.version {
            [1, _] => Ok((&self.tensor, self.flags)),
            [major, _] => Err(unsupported(format!("the tensor is of DLPack {major}, not 1"))),
        }
    }
}

fn unsupported(cause: String) -> Error {
    Error::new(ErrorKind::Unsupported, cause)
}

/// The context of our own tensors.
struct Export {
    memory: Memory,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

/// It runs no Python code, so any thread may call it at any time.
unsafe extern "C" fn delete_ours<M: Managed>(managed: *mut M) {
    // A consumer's static destructor may come after the runtime's.
    if !has_ended() {
        // SAFETY: `wrap` made both boxes, and a tensor is deleted once.
        unsafe { drop(Box::from_raw(Box::from_raw(managed).context().cast::<Export>())) }
    }
}

/// A capsule for `memory`, which the consumer finds at `address`. `dtype` is DLPack's code and bits.
#[pyfunction]
fn to_capsule<'py>(
    memory: &Bound<'py, Memory>,
    address: usize,
    layout: (Vec<i64>, Vec<i64>),
    dtype: [u8; 2],
    device: [i32; 2],
    is_versioned: bool,
    is_copy: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, memory, (shape, strides), [code, bits]) = (memory.py(), memory.get(), layout, dtype);
    let tensor = Tensor {
        data: address as *mut c_void,
        device,
        dimensions: shape.len().min(strides.len()) as i32,
        code,
        bits,
        lanes: 1,
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        byte_offset: 0,
    };
    let flags = u64::from(memory.is_readonly) * READ_ONLY + u64::from(is_copy) * IS_COPY;
    let context = Box::into_raw(Box::new(Export { memory: memory.clone(), shape, strides })).cast();
    match is_versioned {
        true => wrap(py, Versioned::new(tensor, context, flags)),
        false => wrap(py, Legacy::new(tensor, context, flags)),
    }
}

fn wrap<M: Managed>(py: Python<'_>, managed: M) -> PyResult<Bound<'_, PyAny>> {
    unsafe extern "C" fn delete_if_unused<M: Managed>(capsule: *mut ffi::PyObject) {
        // SAFETY: under its first name, the capsule still owns the tensor.
        unsafe { tensor_in::<M>(capsule).into_iter().for_each(|managed| delete_ours(managed)) }
    }
    let (managed, name) = (Box::into_raw(Box::new(managed)).cast(), M::NAMES[0].as_ptr());
    // SAFETY: the name is static, and the result is a new reference or null.
    unsafe {
        let capsule = ffi::PyCapsule_New(managed, name, Some(delete_if_unused::<M>));
        Bound::from_owned_ptr_or_err(py, capsule)
    }
}

/// # Safety
/// `object` is alive, and the thread has the GIL.
unsafe fn tensor_in<M: Managed>(object: *mut ffi::PyObject) -> Option<*mut M> {
    let name = M::NAMES[0].as_ptr();
    // SAFETY: the first call takes any object, and if it agrees the second cannot fail.
    unsafe {
        (ffi::PyCapsule_IsValid(object, name) != 0)
            .then(|| ffi::PyCapsule_GetPointer(object, name).cast())
    }
}

/// Another framework's tensor, which is deleted when this is dropped.
struct Owner<M: Managed>(*mut M);

// SAFETY: the tensor is not changed, and its deleter is only called with the GIL.
unsafe impl<M: Managed> Send for Owner<M> {}
// SAFETY: as above.
unsafe impl<M: Managed> Sync for Owner<M> {}

impl<M: Managed> Drop for Owner<M> {
    fn drop(&mut self) {
        let address = self.0.expose_provenance();
        defer(move |_| {
            let managed = ptr::with_exposed_provenance_mut::<M>(address);
            // SAFETY: the tensor is ours to delete, and the GPU has finished with it.
            unsafe { (*managed).deleter().into_iter().for_each(|deleter| deleter(managed)) }
        });
    }
}

/// Memory, its shape, its strides in elements, and DLPack's code and bits.
type Imported = (Memory, Vec<i64>, Vec<i64>, (u8, u8));

/// Takes the tensor out of a capsule. Pinned host memory is used on `gpu`.
#[pyfunction]
fn from_capsule(capsule: &Bound<'_, PyAny>, gpu: usize) -> PyResult<Imported> {
    let gpu = runtime::gpu(gpu)?;
    let taken = take::<Versioned>(capsule, gpu).or_else(|| take::<Legacy>(capsule, gpu));
    taken.unwrap_or_else(|| Err(raise(invalid("this is no DLPack capsule, or it has been used"))))
}

fn take<M: Managed>(capsule: &Bound<'_, PyAny>, gpu: Gpu) -> Option<PyResult<Imported>> {
    // SAFETY: the reference keeps the capsule alive, and its new name is static.
    unsafe {
        let owner = Owner(tensor_in::<M>(capsule.as_ptr())?);
        ffi::PyCapsule_SetName(capsule.as_ptr(), M::NAMES[1].as_ptr());
        Some(import(capsule.py(), owner, gpu))
    }
}

fn import<M: Managed>(py: Python<'_>, owner: Owner<M>, gpu: Gpu) -> PyResult<Imported> {
    // SAFETY: the tensor lives until `owner` is dropped, and is not read after that has moved.
    let managed = unsafe { &*owner.0 };
    let (tensor, flags) = managed.contents().or_raise()?;
    let dtype = (tensor.code, tensor.bits);
    let ours: unsafe extern "C" fn(*mut M) = delete_ours;
    if managed.deleter().is_some_and(|deleter| ptr::fn_addr_eq(deleter, ours)) {
        // SAFETY: only our own tensors have that deleter.
        let Export { memory, shape, strides } = unsafe { &*managed.context().cast::<Export>() };
        return Ok((memory.clone(), shape.clone(), strides.clone(), dtype));
    }
    let (shape, strides) = tensor.layout().or_raise()?;
    let (before, bytes) = extent(&shape, &strides, i64::from(tensor.bits / 8))
        .ok_or_else(|| raise(invalid(format_args!("the shape {shape:?} is not a tensor's"))))?;
    let origin = (tensor.data as u64).wrapping_add(tensor.byte_offset);
    let mut memory = blocking(py, &[], move || {
        if bytes == 0 {
            return Ok(Memory::whole(gpu.alloc(0)?, gpu, false));
        }
        let (address, device) = locate(gpu, origin.wrapping_sub(before as u64), bytes)?;
        let gpu = device.unwrap_or(gpu);
        // SAFETY: the runtime knows the memory, and the producer keeps it until the deleter is called.
        let buffer = unsafe { Buffer::from_owner(gpu, address as *mut u8, bytes, owner) };
        Ok(Memory::imported(buffer, gpu, device.is_none(), before))
    })?;
    memory.is_readonly = flags & READ_ONLY != 0;
    Ok((memory, shape, strides, dtype))
}

impl Tensor {
    fn layout(&self) -> Result<(Vec<i64>, Vec<i64>)> {
        let Self { dimensions, bits, lanes, .. } = *self;
        if lanes != 1 || bits == 0 || bits % 8 != 0 {
            return Err(unsupported(format!("no dtype has {lanes} lanes of {bits} bits")));
        }
        if dimensions == 0 {
            return Ok((Vec::new(), Vec::new()));
        }
        if !(1..=MOST_DIMENSIONS).contains(&dimensions) || self.shape.is_null() {
            return Err(invalid(format_args!(
                "the tensor has no shape of {dimensions} dimensions"
            )));
        }
        // SAFETY: the producer gives a value for each dimension.
        let list = |values| unsafe { slice::from_raw_parts(values, dimensions as usize) }.to_vec();
        let shape = list(self.shape);
        if !self.strides.is_null() {
            return Ok((shape, list(self.strides)));
        }
        let (mut strides, mut stride) = (shape.clone(), 1_i64);
        for size in strides.iter_mut().rev() {
            stride = stride.saturating_mul(mem::replace(size, stride));
        }
        Ok((shape, strides))
    }
}

/// The bytes before the first element, and all bytes from the lowest element to the highest.
fn extent(shape: &[i64], strides: &[i64], item_bytes: i64) -> Option<(usize, usize)> {
    if shape.iter().any(|&size| size <= 0) {
        return shape.iter().all(|&size| size >= 0).then_some((0, 0));
    }
    let (mut before, mut bytes) = (0_i64, item_bytes);
    for (size, stride) in shape.iter().zip(strides) {
        let reach = (size - 1).checked_mul(*stride)?.checked_mul(item_bytes)?;
        bytes = bytes.checked_add(reach.checked_abs()?)?;
        before -= reach.min(0);
    }
    Some((before as usize, bytes as usize))
}

/// Asks the runtime for the address that kernels use, and for the GPU that owns it, if one does.
fn locate(gpu: Gpu, address: u64, bytes: usize) -> Result<(u64, Option<Gpu>)> {
    let (runtime, null) = (gpu.runtime(), ptr::null_mut::<c_void>());
    // SAFETY: zeros make the struct, and the runtime fills no more than its `size`.
    let info = unsafe {
        let mut info: hsa_amd_pointer_info_t = mem::zeroed();
        info.size = size_of_val(&info) as u32;
        let query = runtime.api().hsa_amd_pointer_info;
        query(address as *const c_void, &mut info, None, null.cast(), null.cast());
        info
    };
    let (base, host_base) = (info.agentBaseAddress as u64, info.hostBaseAddress as u64);
    let is_within = |base: u64| {
        let end = address.checked_sub(base).and_then(|offset| offset.checked_add(bytes as u64));
        end.is_some_and(|end| end <= info.sizeInBytes as u64)
    };
    let owner = runtime.gpus().find(|gpu| gpu.agent().as_raw().handle == info.agentOwner.handle);
    match info.type_ {
        HSA_EXT_POINTER_TYPE_UNKNOWN => {
            let path = runtime.path().display();
            Err(unsupported(format!("the tensor at {address:#x} is not memory of {path}"))
                .with_fix("import its framework first, so that both use one HSA runtime"))
        }
        HSA_EXT_POINTER_TYPE_LOCKED if is_within(host_base) => {
            Ok((base + (address - host_base), None))
        }
        HSA_EXT_POINTER_TYPE_HSA if !is_within(base) => Err(invalid(format_args!(
            "the tensor's {bytes} bytes at {address:#x} reach past the end of their allocation"
        ))),
        // The mapping of a dma-buf may name no owner.
        HSA_EXT_POINTER_TYPE_GRAPHICS => Ok((address, owner.or(Some(gpu)))),
        _ => Ok((address, owner)),
    }
}
