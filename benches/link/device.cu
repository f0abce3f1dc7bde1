// The library's device header on an NVIDIA GPU, and what it is compared with. `main.rs` drives it.
#include <cstdio>
#include <cstdlib>

#define HSAD_RESIDENT_KERNEL __global__ __launch_bounds__(256)
#define CHIP __device__ __forceinline__
namespace hsad { namespace chip {
typedef unsigned long long Word;
CHIP unsigned item() { return threadIdx.x; }
CHIP unsigned group() { return blockIdx.x; }
CHIP unsigned lanes() { return 32; }
CHIP unsigned hidden(unsigned value) { return value; }
CHIP unsigned first(unsigned value) { return __shfl_sync(~0u, value, 0); }
CHIP unsigned uniform(unsigned value) { return value; }
CHIP unsigned leading(bool passes) { return __clz(__brev(__ballot_sync(~0u, !passes))); }

#define ACCESSES(name, scope)                                                                       \
  CHIP Word load_##name(const Word *at) {                                                           \
    Word word;                                                                                      \
    asm volatile("ld.relaxed." scope ".global.u64 %0, [%1];" : "=l"(word) : "l"(at) : "memory");    \
    return word;                                                                                    \
  }                                                                                                 \
  CHIP void store_##name(Word *at, Word word) {                                                     \
    asm volatile("st.relaxed." scope ".global.u64 [%0], %1;" ::"l"(at), "l"(word) : "memory");      \
  }                                                                                                 \
  CHIP void acquire_##name() { __syncwarp(); asm volatile("fence.acquire." scope ";" ::: "memory"); } \
  CHIP void release_##name() { __syncwarp(); asm volatile("fence.release." scope ";" ::: "memory"); }
ACCESSES(system, "sys")
ACCESSES(agent, "gpu")
CHIP Word increment(Word *at) { return atomicAdd(at, 1); }
CHIP void forget_scalars() {}
CHIP void sync_wave() { __syncwarp(); }
CHIP void sync_group() { __syncthreads(); }
CHIP void pause() {}
CHIP void pause_for_host() {
  for (long long start = clock64(); clock64() - start < 320;) {}
}
CHIP Word ticks() { return __shfl_sync(~0u, clock64(), 0); }
}}
#include <hsad_resident.h>

using hsad::Word;
#define TWELVE(type) type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k, type l
#define SUM (a + b + c + d + e + f + g + h + i + j + k + l)

__device__ unsigned on_wave(TWELVE(unsigned)) { return SUM; }
__device__ unsigned on_group(TWELVE(unsigned)) { return SUM; }
__device__ unsigned on_grid(TWELVE(unsigned)) { return SUM; }

// The result depends on every call so far, on their order and on each one's arguments.
__device__ unsigned state;
__device__ unsigned fold(TWELVE(unsigned)) { return hsad::item() == 0 ? state = state * 31 + SUM : 0; }
__device__ unsigned fold_on_group(TWELVE(unsigned)) { return fold(a, b, c, d, e, f, g, h, i, j, k, l); }
__device__ unsigned fold_on_grid(TWELVE(unsigned)) {
  if (hsad::group() == a % hsad::groups()) fold(a, b, c, d, e, f, g, h, i, j, k, l);
  hsad::sync_grid();
  return state;
}
HSAD_RESIDENT(worker, hsad::on_wave(on_wave), on_group, hsad::on_grid(on_grid), hsad::on_wave(fold), fold_on_group,
              hsad::on_grid(fold_on_grid))

__global__ void launched(Word *answer, TWELVE(unsigned)) { hsad::chip::store_system(answer, Word(a) << 32 | SUM); }

__global__ void echo(const Word *request, Word *answer, unsigned rounds, bool pauses) {
  for (unsigned round = 1; round <= rounds; round++) {
    if (pauses) hsad::chip::pause_for_host(), hsad::chip::pause_for_host();
    while (hsad::chip::load_system(request) != round) {}
    hsad::chip::store_system(answer, round);
  }
}

static cudaStream_t stream;
static void check(cudaError_t status) {
  if (status != cudaSuccess) fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status)), exit(1);
}

extern "C" {
// Names the GPU, and returns the rate of `ticks` in kHz.
int link_open() {
  cudaDeviceProp gpu;
  int rate;
  check(cudaGetDeviceProperties(&gpu, 0));
  check(cudaDeviceGetAttribute(&rate, cudaDevAttrClockRate, 0));
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  printf("%s\n", gpu.name), fflush(stdout);
  return rate;
}
void *link_zeroed(size_t bytes, bool on_host) {
  void *memory;
  check(on_host ? cudaHostAlloc(&memory, bytes, cudaHostAllocMapped) : cudaMalloc(&memory, bytes));
  check(cudaMemset(memory, 0, bytes));
  check(cudaDeviceSynchronize());
  return memory;
}
void link_serve(const hsad::protocol::Link *link) { worker<<<link->groups, link->group_size, 0, stream>>>(*link); }
void link_launch(Word *answer, const unsigned *v) {
  launched<<<1, 1, 0, stream>>>(answer, v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9], v[10], v[11]);
}
void link_echo(const Word *request, Word *answer, unsigned rounds, bool pauses) {
  echo<<<1, 1, 0, stream>>>(request, answer, rounds, pauses);
}
void link_synchronize() { check(cudaStreamSynchronize(stream)); }
bool link_has_ended() {
  cudaError_t status = cudaStreamQuery(stream);
  return status != cudaErrorNotReady && (check(status), true);
}
}
