//! The HIP functions that are traced. Each returns a `hipError_t`.

/// Calls the macro `$with` on the list. A name followed by `=` is exported as that C++ symbol.
macro_rules! hip_functions {
    ($with:ident) => {
        $with! {
            // Devices
            hipInit(flags: u32);
            hipSetDevice(device: i32);
            hipDeviceSynchronize();
            hipDeviceReset();

            // Streams. `_spt` marks the forms that `-fgpu-default-stream=per-thread` selects.
            hipStreamCreate(stream: Output);
            hipStreamCreateWithFlags(stream: Output, flags: u32);
            hipStreamCreateWithPriority(stream: Output, flags: u32, priority: i32);
            hipExtStreamCreateWithCUMask(stream: Output, mask_words: u32, mask: Pointer);
            hipStreamDestroy(stream: Pointer);
            hipStreamQuery(stream: Pointer);
            hipStreamQuery_spt(stream: Pointer);
            hipStreamSynchronize(stream: Pointer);
            hipStreamSynchronize_spt(stream: Pointer);
            hipStreamWaitEvent(stream: Pointer, event: Pointer, flags: u32);
            hipStreamWaitEvent_spt(stream: Pointer, event: Pointer, flags: u32);
            hipStreamAddCallback(stream: Pointer, callback: Pointer, data: Pointer, flags: u32);
            hipStreamAddCallback_spt(stream: Pointer, callback: Pointer, data: Pointer, flags: u32);
            hipLaunchHostFunc(stream: Pointer, callback: Pointer, data: Pointer);
            hipLaunchHostFunc_spt(stream: Pointer, callback: Pointer, data: Pointer);
            hipStreamWaitValue32(
                stream: Pointer, address: Pointer, value: u32, flags: u32, mask: u32,
            );
            hipStreamWaitValue64(
                stream: Pointer, address: Pointer, value: u64, flags: u32, mask: u64,
            );
            hipStreamWriteValue32(stream: Pointer, address: Pointer, value: u32, flags: u32);
            hipStreamWriteValue64(stream: Pointer, address: Pointer, value: u64, flags: u32);

            // Events
            hipEventCreate(event: Output);
            hipEventCreateWithFlags(event: Output, flags: u32);
            hipEventDestroy(event: Pointer);
            hipEventRecord(event: Pointer, stream: Pointer);
            hipEventRecord_spt(event: Pointer, stream: Pointer);
            hipEventQuery(event: Pointer);
            hipEventSynchronize(event: Pointer);
            hipEventElapsedTime(milliseconds: Pointer, start: Pointer, stop: Pointer);

            // Allocation
            hipMalloc(address: Output, bytes: usize);
            hipExtMallocWithFlags(address: Output, bytes: usize, flags: u32);
            hipMallocManaged(address: Output, bytes: usize, flags: u32);
            hipMallocPitch(address: Output, pitch: Pointer, width: usize, height: usize);
            hipMallocAsync(address: Output, bytes: usize, stream: Pointer);
            hipMallocFromPoolAsync(address: Output, bytes: usize, pool: Pointer, stream: Pointer);
            hipHostMalloc(address: Output, bytes: usize, flags: u32);
            hipHostAlloc(address: Output, bytes: usize, flags: u32);
            hipMallocHost(address: Output, bytes: usize);
            hipHostRegister(address: Pointer, bytes: usize, flags: u32);
            hipHostUnregister(address: Pointer);
            hipFree(address: Pointer);
            hipFreeAsync(address: Pointer, stream: Pointer);
            hipHostFree(address: Pointer);
            hipFreeHost(address: Pointer);

            // Copies and fills
            hipMemcpy(to: Pointer, from: Pointer, bytes: usize, kind: u32);
            hipMemcpy_spt(to: Pointer, from: Pointer, bytes: usize, kind: u32);
            hipMemcpyAsync(to: Pointer, from: Pointer, bytes: usize, kind: u32, stream: Pointer);
            hipMemcpyAsync_spt(
                to: Pointer, from: Pointer, bytes: usize, kind: u32, stream: Pointer,
            );
            hipMemcpyWithStream(
                to: Pointer, from: Pointer, bytes: usize, kind: u32, stream: Pointer,
            );
            hipMemcpyHtoD(to: Pointer, from: Pointer, bytes: usize);
            hipMemcpyHtoDAsync(to: Pointer, from: Pointer, bytes: usize, stream: Pointer);
            hipMemcpyDtoH(to: Pointer, from: Pointer, bytes: usize);
            hipMemcpyDtoHAsync(to: Pointer, from: Pointer, bytes: usize, stream: Pointer);
            hipMemcpyDtoD(to: Pointer, from: Pointer, bytes: usize);
            hipMemcpyDtoDAsync(to: Pointer, from: Pointer, bytes: usize, stream: Pointer);
            hipMemcpyPeer(
                to: Pointer, to_device: i32, from: Pointer, from_device: i32, bytes: usize,
            );
            hipMemcpyPeerAsync(
                to: Pointer, to_device: i32, from: Pointer, from_device: i32, bytes: usize,
                stream: Pointer,
            );
            hipMemcpy2D(
                to: Pointer, to_pitch: usize, from: Pointer, from_pitch: usize, width: usize,
                height: usize, kind: u32,
            );
            hipMemcpy2D_spt(
                to: Pointer, to_pitch: usize, from: Pointer, from_pitch: usize, width: usize,
                height: usize, kind: u32,
            );
            hipMemcpy2DAsync(
                to: Pointer, to_pitch: usize, from: Pointer, from_pitch: usize, width: usize,
                height: usize, kind: u32, stream: Pointer,
            );
            hipMemcpy2DAsync_spt(
                to: Pointer, to_pitch: usize, from: Pointer, from_pitch: usize, width: usize,
                height: usize, kind: u32, stream: Pointer,
            );
            hipMemcpy3D(parameters: Pointer);
            hipMemcpy3D_spt(parameters: Pointer);
            hipMemcpy3DAsync(parameters: Pointer, stream: Pointer);
            hipMemcpy3DAsync_spt(parameters: Pointer, stream: Pointer);
            hipMemcpyToSymbol(
                symbol: Pointer, from: Pointer, bytes: usize, offset: usize, kind: u32,
            );
            hipMemcpyToSymbol_spt(
                symbol: Pointer, from: Pointer, bytes: usize, offset: usize, kind: u32,
            );
            hipMemcpyToSymbolAsync(
                symbol: Pointer, from: Pointer, bytes: usize, offset: usize, kind: u32,
                stream: Pointer,
            );
            hipMemcpyToSymbolAsync_spt(
                symbol: Pointer, from: Pointer, bytes: usize, offset: usize, kind: u32,
                stream: Pointer,
            );
            hipMemcpyFromSymbol(
                to: Pointer, symbol: Pointer, bytes: usize, offset: usize, kind: u32,
            );
            hipMemcpyFromSymbol_spt(
                to: Pointer, symbol: Pointer, bytes: usize, offset: usize, kind: u32,
            );
            hipMemcpyFromSymbolAsync(
                to: Pointer, symbol: Pointer, bytes: usize, offset: usize, kind: u32,
                stream: Pointer,
            );
            hipMemcpyFromSymbolAsync_spt(
                to: Pointer, symbol: Pointer, bytes: usize, offset: usize, kind: u32,
                stream: Pointer,
            );
            hipMemPrefetchAsync(address: Pointer, bytes: usize, device: i32, stream: Pointer);
            hipMemset(to: Pointer, value: i32, bytes: usize);
            hipMemset_spt(to: Pointer, value: i32, bytes: usize);
            hipMemsetAsync(to: Pointer, value: i32, bytes: usize, stream: Pointer);
            hipMemsetAsync_spt(to: Pointer, value: i32, bytes: usize, stream: Pointer);
            hipMemsetD32(to: Pointer, value: i32, count: usize);
            hipMemsetD32Async(to: Pointer, value: i32, count: usize, stream: Pointer);

            // Modules
            hipModuleLoad(module: Output, path: Text);
            hipModuleLoadData(module: Output, image: Pointer);
            hipModuleLoadDataEx(
                module: Output, image: Pointer, option_count: u32, options: Pointer,
                values: Pointer,
            );
            hipModuleUnload(module: Pointer);
            hipModuleGetFunction(function: Output, module: Pointer, name: Text);
            hipModuleGetGlobal(address: Output, bytes: Pointer, module: Pointer, name: Text);

            // Launches
            hipLaunchKernel(
                function: Pointer, blocks: Dim3, threads: Dim3, arguments: Pointer,
                shared_bytes: usize, stream: Pointer,
            );
            hipLaunchKernel_spt(
                function: Pointer, blocks: Dim3, threads: Dim3, arguments: Pointer,
                shared_bytes: usize, stream: Pointer,
            );
            hipLaunchKernelExC(config: Pointer, function: Pointer, arguments: Pointer);
            hipDrvLaunchKernelEx(
                config: Pointer, function: Pointer, arguments: Pointer, extra: Pointer,
            );
            hipLaunchByPtr(function: Pointer);
            hipExtLaunchKernel(
                function: Pointer, blocks: Dim3, threads: Dim3, arguments: Pointer,
                shared_bytes: usize, stream: Pointer, start: Pointer, stop: Pointer, flags: i32,
            );
            hipLaunchCooperativeKernel(
                function: Pointer, blocks: Dim3, threads: Dim3, arguments: Pointer,
                shared_bytes: u32, stream: Pointer,
            );
            hipLaunchCooperativeKernel_spt(
                function: Pointer, blocks: Dim3, threads: Dim3, arguments: Pointer,
                shared_bytes: u32, stream: Pointer,
            );
            hipModuleLaunchKernel(
                function: Pointer, blocks_x: u32, blocks_y: u32, blocks_z: u32, threads_x: u32,
                threads_y: u32, threads_z: u32, shared_bytes: u32, stream: Pointer,
                arguments: Pointer, extra: Pointer,
            );
            hipModuleLaunchCooperativeKernel(
                function: Pointer, blocks_x: u32, blocks_y: u32, blocks_z: u32, threads_x: u32,
                threads_y: u32, threads_z: u32, shared_bytes: u32, stream: Pointer,
                arguments: Pointer,
            );
            hipExtModuleLaunchKernel(
                function: Pointer, items_x: u32, items_y: u32, items_z: u32, threads_x: u32,
                threads_y: u32, threads_z: u32, shared_bytes: usize, stream: Pointer,
                arguments: Pointer, extra: Pointer, start: Pointer, stop: Pointer, flags: u32,
            );
            hipExtModuleLaunchKernel_cxx = "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j"(
                function: Pointer, items_x: u32, items_y: u32, items_z: u32, threads_x: u32,
                threads_y: u32, threads_z: u32, shared_bytes: usize, stream: Pointer,
                arguments: Pointer, extra: Pointer, start: Pointer, stop: Pointer, flags: u32,
            );

            // Graphs
            hipStreamBeginCapture(stream: Pointer, mode: u32);
            hipStreamBeginCapture_spt(stream: Pointer, mode: u32);
            hipStreamEndCapture(stream: Pointer, graph: Output);
            hipStreamEndCapture_spt(stream: Pointer, graph: Output);
            hipGraphCreate(graph: Output, flags: u32);
            hipGraphDestroy(graph: Pointer);
            hipGraphInstantiate(
                executable: Output, graph: Pointer, error_node: Pointer, log: Pointer,
                log_bytes: usize,
            );
            hipGraphInstantiateWithFlags(executable: Output, graph: Pointer, flags: u64);
            hipGraphInstantiateWithParams(executable: Output, graph: Pointer, parameters: Pointer);
            hipGraphExecDestroy(executable: Pointer);
            hipGraphLaunch(executable: Pointer, stream: Pointer);
            hipGraphLaunch_spt(executable: Pointer, stream: Pointer);
        }
    };
}
