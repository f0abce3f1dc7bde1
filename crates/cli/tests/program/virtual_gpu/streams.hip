// An ordinary HIP program: copies, memsets, streams, events, a symbol and printf.
// With the argument `overrun` or `race` it makes that mistake instead.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstring>
#include <vector>

#define CHECK(holds) if (!(holds)) { fprintf(stderr, "line %d: %s\n", __LINE__, #holds); exit(3); }
#define HIP(call) CHECK((call) == hipSuccess)

__constant__ float bias;

__global__ void saxpy(int n, float a, const float *x, float *y) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    y[i] = a * x[i] + y[i] + bias;
}

__global__ void sum(int n, const float *y, unsigned long long *total) {
  extern __shared__ unsigned partial[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  partial[threadIdx.x] = i < n ? unsigned(y[i]) : 0;
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}

__global__ void hello() {
  if (threadIdx.x == 3) printf("hello from item %u\n", unsigned(threadIdx.x));
}

__global__ void wait_for(volatile int *flag) {
  while (!*flag) __builtin_amdgcn_s_sleep(1);
}

static void make_mistake(const char *which, hipStream_t first, hipStream_t second) {
  float *y;
  int *flag;
  HIP(hipMalloc(&y, 400));
  HIP(hipHostMalloc(&flag, sizeof(int), hipHostMallocCoherent));
  *flag = 0;
  // Both streams wait until everything is submitted, so the mistake does not depend on timing.
  for (hipStream_t stream : {first, second}) wait_for<<<1, 1, 0, stream>>>(flag);
  bool race = !strcmp(which, "race");
  saxpy<<<1, 128, 0, first>>>(race ? 100 : 101, 1, y, y);
  if (race) saxpy<<<1, 128, 0, second>>>(100, 1, y, y);
  *flag = 1;
  HIP(hipDeviceSynchronize());
  puts("done");
}

int main(int argc, char **argv) {
  hipStream_t first, second;
  HIP(hipStreamCreate(&first));
  HIP(hipStreamCreate(&second));
  if (argc > 1) return make_mistake(argv[1], first, second), 0;

  const int n = 10007;
  const size_t bytes = n * sizeof(float);
  float *x, *y, *pinned, one = 1, milliseconds;
  unsigned long long *total, host_total;
  hipEvent_t start, ready;
  HIP(hipMalloc(&x, bytes));
  HIP(hipMalloc(&y, bytes));
  HIP(hipMalloc(&total, sizeof *total));
  HIP(hipHostMalloc(&pinned, bytes));
  HIP(hipEventCreate(&start));
  HIP(hipEventCreate(&ready));
  HIP(hipMemcpyToSymbol(HIP_SYMBOL(bias), &one, sizeof one));

  std::vector<float> plain(n);
  for (int round = 1; round <= 4; round++) {
    float *host = round % 2 ? pinned : plain.data();
    for (int i = 0; i < n; i++) host[i] = i * round;
    HIP(hipEventRecord(start, first));
    HIP(hipMemcpyAsync(x, host, bytes, hipMemcpyHostToDevice, first));
    HIP(hipMemsetAsync(y, 0, bytes, first));
    for (int i = 0; i < 3; i++) saxpy<<<8, 256, 0, first>>>(n, 2, x, y);
    HIP(hipEventRecord(ready, first));
    HIP(hipMemsetAsync(total, 0, sizeof *total, second));
    HIP(hipStreamWaitEvent(second, ready, 0));
    sum<<<(n + 127) / 128, 128, 128 * sizeof(unsigned), second>>>(n, y, total);
    HIP(hipMemcpyAsync(host, y, bytes, hipMemcpyDeviceToHost, second));
    HIP(hipStreamSynchronize(second));
    HIP(hipMemcpy(&host_total, total, sizeof host_total, hipMemcpyDeviceToHost));
    HIP(hipEventElapsedTime(&milliseconds, start, ready));
    CHECK(milliseconds > 0);
    for (int i = 0; i < n; i++) CHECK(host[i] == 6 * i * round + 3);
    CHECK(host_total == 3ull * n * (n - 1) * round + 3 * n);
  }

  // Four columns of ten rows, by way of another device buffer.
  HIP(hipMemcpy(x, y, bytes, hipMemcpyDeviceToDevice));
  HIP(hipMemcpy2D(pinned, 16, x, 400, 16, 10, hipMemcpyDeviceToHost));
  for (int i = 0; i < 40; i++) CHECK(pinned[i] == plain[i / 4 * 100 + i % 4]);

  hello<<<1, 64>>>();
  HIP(hipDeviceSynchronize());
  for (void *buffer : {(void *)x, (void *)y, (void *)total}) HIP(hipFree(buffer));
  HIP(hipHostFree(pinned));
  puts("all results are right");
}
