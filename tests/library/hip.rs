//! Living with HIP in one process.

use std::ffi::c_void;

use hsa_dispatch::Buffer;
use libloading::Library;

use crate::support::*;

#[test]
fn our_packet_runs_on_memory_from_hip_malloc() {
    test_support::isolated(|| {
        const TO_DEVICE: i32 = 1;
        const TO_HOST: i32 = 2;
        let gpu = gpu();
        // The HIP that belongs to the runtime under test lies beside it.
        let beside = |name| gpu.runtime().path().with_file_name(name);
        let names = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
        let Some(path) = names.map(beside).into_iter().find(|path| path.exists()) else {
            return test_support::skip("HIP is not installed beside the runtime");
        };
        let ([fold], mut stream) = (kernels(gpu, ["fold"]), gpu.stream().unwrap());
        let (mut memory, mut values) = (std::ptr::null_mut(), [1u32, 2, 3, 4]);
        // SAFETY: these are HIP's signatures, and each copy and the kernel use 16 bytes.
        unsafe {
            let hip = std::mem::ManuallyDrop::new(Library::new(path).unwrap());
            let malloc = hip
                .get::<unsafe extern "C" fn(*mut *mut c_void, usize) -> i32>(b"hipMalloc")
                .unwrap();
            let copy = hip
                .get::<unsafe extern "C" fn(*mut c_void, *const c_void, usize, i32) -> i32>(
                    b"hipMemcpy",
                )
                .unwrap();
            let free = hip.get::<unsafe extern "C" fn(*mut c_void) -> i32>(b"hipFree").unwrap();
            assert_eq!(malloc(&mut memory, 16), 0);
            assert_eq!(copy(memory, values.as_ptr().cast(), 16, TO_DEVICE), 0);

            stream.launch(&fold, lanes(4), (memory, 5u32)).unwrap();
            let mut tracked = Buffer::from_raw(gpu, memory.cast::<u32>(), 4);
            stream.launch(&fold, lanes(4), (&mut tracked, 6u32)).unwrap();
            stream.synchronize().unwrap();

            assert_eq!(copy(values.as_mut_ptr().cast(), memory, 16, TO_HOST), 0);
            assert_eq!(free(memory), 0);
        }
        assert_eq!(values, [1, 2, 3, 4].map(|value| folded([value, 5, 6])));
    });
}
