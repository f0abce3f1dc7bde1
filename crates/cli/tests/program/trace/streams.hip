// Two streams, events, asynchronous copies, a module and a graph. It prints each HIP call that it
// makes, each kernel that it launches, and its results.
#include <hip/hip_runtime.h>

#include <cstdio>

#define CHECK(holds) if (!(holds)) { fprintf(stderr, "line %d: %s\n", __LINE__, #holds); exit(3); }
#define CALL(function, ...) { puts("call " #function); CHECK(function(__VA_ARGS__) == hipSuccess) }
#define LAUNCH(kernel, stream, ...) \
  { puts("call hipLaunchKernel"); kernel<<<N / 64, 64, 0, stream>>>(__VA_ARGS__); }

constexpr int N = 256;

__global__ void scale(int *values, int factor) { values[blockIdx.x * 64 + threadIdx.x] *= factor; }

template <typename T> __global__ void accumulate(T *sums, const T *values) {
  sums[blockIdx.x * 64 + threadIdx.x] += values[blockIdx.x * 64 + threadIdx.x];
}

int main(int, char **argv) {
  hipStream_t first, second;
  hipEvent_t start, scaled;
  int *host, *values, *sums;
  const size_t bytes = N * sizeof(int);
  CALL(hipStreamCreate, &first);
  CALL(hipStreamCreateWithFlags, &second, hipStreamNonBlocking);
  CALL(hipEventCreate, &start);
  CALL(hipEventCreate, &scaled);
  CALL(hipHostMalloc, (void **)&host, bytes, 0);
  CALL(hipMalloc, (void **)&values, bytes);
  CALL(hipMalloc, (void **)&sums, bytes);
  printf("address %llu\n", (unsigned long long)sums);
  for (int i = 0; i < N; i++) host[i] = i;
  CALL(hipMemcpy, sums, host, bytes, hipMemcpyHostToDevice);

  for (int round = 0; round < 3; round++) {
    CALL(hipEventRecord, start, first);
    CALL(hipMemcpyAsync, values, host, bytes, hipMemcpyHostToDevice, first);
    LAUNCH(scale, first, values, 2);
    LAUNCH(scale, first, values, 3);
    CALL(hipEventRecord, scaled, first);
    CALL(hipStreamWaitEvent, second, scaled, 0);
    LAUNCH(accumulate<int>, second, sums, values);
    CALL(hipMemcpyAsync, host, sums, bytes, hipMemcpyDeviceToHost, second);
    CALL(hipStreamSynchronize, second);
    CALL(hipStreamQuery, second);
    float milliseconds;
    CALL(hipEventElapsedTime, &milliseconds, start, scaled);
    CHECK(milliseconds > 0);
  }

  hipModule_t module;
  hipFunction_t mark;
  CALL(hipModuleLoad, &module, argv[1]);
  CALL(hipModuleGetFunction, &mark, module, "mark");
  void *arguments[] = {&sums};
  CALL(hipModuleLaunchKernel, mark, 1, 1, 1, 1, 1, 1, 0, second, arguments, nullptr);
  CALL(hipStreamSynchronize, second);

  hipGraph_t graph;
  hipGraphExec_t replay;
  CALL(hipStreamBeginCapture, first, hipStreamCaptureModeGlobal);
  LAUNCH(scale, first, sums, 5);
  CALL(hipStreamEndCapture, first, &graph);
  CALL(hipGraphInstantiate, &replay, graph, nullptr, nullptr, 0);
  for (int i = 0; i < 2; i++) CALL(hipGraphLaunch, replay, first);
  CALL(hipDeviceSynchronize);
  CALL(hipMemcpy, host, sums, bytes, hipMemcpyDeviceToHost);
  printf("result %d %d %d\n", host[0], host[1], host[N - 1]);

  puts("call hipStreamWaitEvent");
  printf("refusal %d\n", hipStreamWaitEvent(first, nullptr, 0));
  CALL(hipFree, values);
  CALL(hipFree, sums);
  CALL(hipHostFree, host);
  CALL(hipStreamDestroy, first);
  CALL(hipStreamDestroy, second);
}
