// `launches COUNT`: launches an empty kernel in batches. It prints the median time of a launch in
// nanoseconds, the launching thread's mean CPU time for one, and the process's peak memory in KiB.
#include <hip/hip_runtime.h>
#include <valgrind/callgrind.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

constexpr int BATCH = 250;

__global__ void empty() {}

static double now(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int, char **argv) {
  hipStream_t stream;
  if (hipStreamCreate(&stream) != hipSuccess) return 1;
  for (int i = 0; i < 2 * BATCH; i++) empty<<<1, 1, 0, stream>>>();
#ifndef __HIP_DEVICE_COMPILE__
  if (hipStreamSynchronize(stream) != hipSuccess) return 1;
  CALLGRIND_START_INSTRUMENTATION;
#endif
  std::vector<float> times(atoi(argv[1]) / BATCH);
  double cpu = 0;
  for (float &time : times) {
    if (hipStreamSynchronize(stream) != hipSuccess) return 1;
    double cpu_start = now(CLOCK_THREAD_CPUTIME_ID), start = now(CLOCK_MONOTONIC);
    for (int i = 0; i < BATCH; i++) empty<<<1, 1, 0, stream>>>();
    time = (now(CLOCK_MONOTONIC) - start) / BATCH;
    cpu += (now(CLOCK_THREAD_CPUTIME_ID) - cpu_start) / BATCH;
  }
  if (hipStreamSynchronize(stream) != hipSuccess || hipGetLastError() != hipSuccess) return 1;
  std::sort(times.begin(), times.end());
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {}
  status >> word;
  std::cout << times[times.size() / 2] << ' ' << cpu / times.size() << ' ' << word << '\n';
}
