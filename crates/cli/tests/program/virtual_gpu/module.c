// Loads HIP at run time and launches a module's kernel between copies, on two streams.
// Usage: module LIBAMDHIP64 MODULE. It needs no headers, so it suits every version of HIP.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(holds) if (!(holds)) { fprintf(stderr, "line %d: %s\n", __LINE__, #holds); exit(3); }
#define HIP(name, ...) CHECK(((int (*)())dlsym(hip, #name))(__VA_ARGS__) == 0)

enum { ITEMS = 1 << 14, TO_DEVICE = 1, TO_HOST = 2, ON_DEVICE = 3 };

int main(int argc, char **argv) {
  CHECK(argc == 3);
  void *hip = dlopen(argv[1], RTLD_NOW), *module, *add, *first, *second, *event;
  CHECK(hip);
  size_t bytes = ITEMS * sizeof(int);
  int *a, *b, *pinned, *plain = malloc(bytes);
  HIP(hipInit, 0);
  HIP(hipModuleLoad, &module, argv[2]);
  HIP(hipModuleGetFunction, &add, module, "add");
  HIP(hipMalloc, &a, bytes);
  HIP(hipHostMalloc, &pinned, bytes, 0);
  HIP(hipStreamCreate, &first);
  HIP(hipStreamCreate, &second);
  HIP(hipEventCreate, &event);
  // HIP 7 builds its pools on the virtual-memory API. HIP 5.2 loops for ever if it destroys a
  // stream while a pool holds memory.
  int version, pooled;
  HIP(hipRuntimeGetVersion, &version);
  pooled = version >= 60000000;
  if (pooled) { HIP(hipMallocAsync, &b, bytes, first); } else { HIP(hipMalloc, &b, bytes); }

  for (int round = 0; round < 6; round++) {
    int *host = round % 2 ? pinned : plain;
    for (int i = 0; i < ITEMS; i++) host[i] = i * round;
    void *arguments[] = {&b, &a, &round};
    HIP(hipMemcpyAsync, a, host, bytes, TO_DEVICE, first);
    HIP(hipModuleLaunchKernel, add, ITEMS / 64, 1, 1, 64, 1, 1, 0, first, arguments, NULL);
    HIP(hipEventRecord, event, first);
    HIP(hipStreamWaitEvent, second, event, 0);
    HIP(hipMemcpyAsync, a, b, bytes, ON_DEVICE, second);
    HIP(hipMemsetAsync, a, 0, sizeof(int), second);
    HIP(hipModuleLaunchKernel, add, ITEMS / 64, 1, 1, 64, 1, 1, 0, second, arguments, NULL);
    HIP(hipMemcpyAsync, host, b, bytes, TO_HOST, second);
    HIP(hipStreamSynchronize, second);
    CHECK(host[0] == round);
    for (int i = 1; i < ITEMS; i++) CHECK(host[i] == (i + 2) * round);
  }
  if (pooled) { HIP(hipFreeAsync, b, second); } else { HIP(hipFree, b); }
  HIP(hipStreamSynchronize, second);
  HIP(hipEventDestroy, event);
  HIP(hipStreamDestroy, first);
  HIP(hipStreamDestroy, second);
  HIP(hipFree, a);
  HIP(hipHostFree, pinned);
  HIP(hipModuleUnload, module);
  puts("all results are right");
}
