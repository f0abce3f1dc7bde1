// A correct HIP program that mixes, by a seed, every kind of host memory with every way to move
// data and to wait for it, on several threads and GPUs. It ends with a graph and a peer copy.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <random>
#include <thread>
#include <vector>

#define CHECK(holds) if (!(holds)) { fprintf(stderr, "line %d: %s\n", __LINE__, #holds); exit(3); }
#define HIP(call) CHECK((call) == hipSuccess)

__global__ void add_kernel(int n, int *to, const int *from, int k) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) to[i] = from[i] + k;
}

static void add(hipStream_t stream, int n, int *to, const int *from, int k) {
  add_kernel<<<(n + 63) / 64, 64, 0, stream>>>(n, to, from, k);
}

static void round_trips(int n, int gpu) {
  std::minstd_rand random(n);
  size_t bytes = n * sizeof(int);
  std::vector<int> plain(n), registered(n);
  int *a, *b, *coherent, *coarse, *mapped;
  hipStream_t stream;
  hipEvent_t event;
  HIP(hipSetDevice(gpu));
  HIP(hipStreamCreate(&stream));
  HIP(hipEventCreate(&event));
  HIP(hipMalloc(&a, bytes));
  HIP(hipMalloc(&b, bytes));
  HIP(hipHostMalloc(&coherent, bytes, hipHostMallocCoherent));
  HIP(hipHostMalloc(&coarse, bytes, hipHostMallocNonCoherent));
  HIP(hipHostRegister(registered.data(), bytes, 0));
  HIP(hipHostGetDevicePointer((void **)&mapped, registered.data(), 0));
  // Each kind of memory by its host address, and by its GPU address if it has one.
  int *kinds[][2] = {{plain.data(), nullptr}, {coherent, coherent}, {coarse, coarse}, {registered.data(), mapped}};

  auto move = [&](int *to, int *from, int *gpu_to, int *gpu_from) {
    int way = random() % 3;
    if (way == 0 && gpu_to && gpu_from) return add(stream, n, gpu_to, gpu_from, 0);
    HIP(way == 1 ? hipMemcpy(to, from, bytes, hipMemcpyDefault)
                 : hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, stream));
  };
  for (int round = 0; round < 40; round++) {
    int **kind = kinds[random() % 4], *host = kind[0];
    for (int i = 0; i < n; i++) host[i] = i + round;
    move(a, host, a, kind[1]);
    add(stream, n, b, a, 1);
    move(a, b, a, b);
    move(host, a, kind[1], a);
    if (random() % 2) {
      HIP(hipEventRecord(event, stream));
      HIP(hipEventSynchronize(event));
    } else {
      HIP(hipStreamSynchronize(stream));
    }
    for (int i = 0; i < n; i++) CHECK(host[i] == i + round + 1);
  }
  HIP(hipHostUnregister(registered.data()));
  for (int *buffer : {a, b}) HIP(hipFree(buffer));
  for (int *buffer : {coherent, coarse}) HIP(hipHostFree(buffer));
  HIP(hipEventDestroy(event));
  HIP(hipStreamDestroy(stream));
}

int main() {
  std::vector<std::thread> threads;
  for (int n : {3, 500, 1001, 20002}) threads.emplace_back(round_trips, n, n % 2);
  for (auto &thread : threads) thread.join();

  int *first, *second, result[100];
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t replay;
  HIP(hipMalloc(&first, sizeof result));
  HIP(hipMemset(first, 0, sizeof result));
  HIP(hipStreamCreate(&stream));
  HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int i = 0; i < 10; i++) add(stream, 100, first, first, 1);
  HIP(hipStreamEndCapture(stream, &graph));
  HIP(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 10; i++) HIP(hipGraphLaunch(replay, stream));
  HIP(hipDeviceSynchronize());

  HIP(hipSetDevice(1));
  HIP(hipDeviceEnablePeerAccess(0, 0));
  HIP(hipMalloc(&second, sizeof result));
  HIP(hipMemcpyPeer(second, 1, first, 0, sizeof result));
  add(nullptr, 100, second, second, 1);
  HIP(hipMemcpy(result, second, sizeof result, hipMemcpyDeviceToHost));
  for (int value : result) CHECK(value == 101);
  puts("all results are right");
}
