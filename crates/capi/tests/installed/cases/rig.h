// What the test programs share: assertions, a GPU with the kernels of kernels.cl, and a stream.
#include <dlfcn.h>
#include <hsad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ASSERT(claim) assert_at(claim, #claim, __LINE__)
#define OK(call) ASSERT((call) == HSAD_OK)
#define FAILS(class, words, call) \
  ASSERT((call) == HSAD_ERROR_##class && strstr(hsad_last_error(), words))
// Declares a function of a library, by the same name.
#define IMPORT(library, result, name, ...) \
  result (*name)(__VA_ARGS__) = __extension__(result(*)(__VA_ARGS__)) dlsym(library, #name)
#define LINE(n) (&(hsad_grid){.struct_size = sizeof(hsad_grid), .dimensions = 1, .items = {n}, .group_size = {1}})

static const hsad_gpu *gpu;
static hsad_module *module;
static hsad_stream *stream;

static inline void assert_at(bool holds, const char *claim, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\nlast error: %s\n", line, claim, hsad_last_error());
  _Exit(1);
}

static inline void set_up(void) {
  OK(hsad_gpu_get(0, &gpu));
  OK(hsad_module_load(gpu, getenv("KERNELS"), &module));
  OK(hsad_stream_create(gpu, NULL, &stream));
}

static inline hsad_kernel *kernel(const char *name) {
  hsad_kernel *kernel;
  OK(hsad_module_kernel(module, name, &kernel));
  return kernel;
}

static inline void *on_host(size_t bytes) {
  void *memory;
  OK(hsad_alloc_host(gpu, bytes, &memory));
  return memory;
}

static inline void *on_device(size_t bytes) {
  void *memory;
  OK(hsad_alloc(gpu, bytes, &memory));
  return memory;
}

static inline void *uploaded(const void *values, size_t bytes) {
  void *memory = on_device(bytes);
  OK(hsad_upload(stream, memory, values, bytes));
  return memory;
}

static inline bool holds(const void *memory, const void *expected, size_t bytes) {
  char actual[bytes];
  OK(hsad_download(stream, actual, memory, bytes));
  return memcmp(actual, expected, bytes) == 0;
}

static inline void *hsa_library(void) {
  const char *path;
  OK(hsad_runtime_path(&path));
  return dlopen(path, RTLD_NOW | RTLD_NOLOAD);
}

static inline uint64_t packets_so_far(hsad_stream *stream) {
  IMPORT(hsa_library(), uint64_t, hsa_queue_load_write_index_relaxed, void *);
  void *queue;
  OK(hsad_stream_hsa_queue(stream, &queue));
  return hsa_queue_load_write_index_relaxed(queue);
}

// Stalls a stream until `release` gets the result.
static inline uint32_t *block(hsad_stream *stream) {
  uint32_t *flag = on_host(sizeof *flag);
  OK(hsad_launch(stream, kernel("block"), LINE(1), (void *[]){&flag}, 1, NULL));
  return flag;
}

static inline void release(uint32_t *flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }
