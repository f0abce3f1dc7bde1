// Launches a kernel from a file, first timed and then prepared, and reduces its result with sgemm.
//
//   cc saxpy.c $(pkg-config --cflags --libs hsa-dispatch) -o saxpy
//   HSA_DISPATCH_DEVICE=auto ./saxpy saxpy.hsaco
#include <hsad.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 1000, GROUP = 256, REPEATS = 9 };

static void check(hsad_status status) {
  if (status == HSAD_OK) return;
  fprintf(stderr, "%s: %s\n", hsad_status_name(status), hsad_last_error());
  exit(1);
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s saxpy.hsaco\n", argv[0]);
    return 2;
  }
  const hsad_gpu *gpu;
  hsad_gpu_info info = {.struct_size = sizeof info};
  check(hsad_gpu_get(0, &gpu));
  check(hsad_gpu_get_info(gpu, &info));

  hsad_module *module;
  hsad_kernel *saxpy;
  hsad_stream *stream;
  check(hsad_module_load(gpu, argv[1], &module));
  check(hsad_module_kernel(module, "saxpy", &saxpy));
  check(hsad_stream_create(gpu, NULL, &stream));

  float values[N], one = 1;
  for (int i = 0; i < N; i++) values[i] = i % 10;
  void *x, *y, *dot;
  check(hsad_alloc(gpu, sizeof values, &x));
  check(hsad_alloc(gpu, sizeof values, &y));
  check(hsad_alloc(gpu, sizeof(float), &dot));
  check(hsad_upload(stream, x, values, sizeof values));
  check(hsad_fill(stream, y, N, &one, sizeof one));

  float a = 2;
  uint32_t n = N;
  void *args[] = {&a, &x, &y, &n};
  hsad_grid grid = {.struct_size = sizeof grid,
                    .dimensions = 1,
                    .groups = {(N + GROUP - 1) / GROUP},
                    .group_size = {GROUP}};
  hsad_event *timed;
  check(hsad_launch(stream, saxpy, &grid, args, 4, &timed));

  hsad_prepared *prepared;
  check(hsad_prepare(stream, saxpy, &grid, args, 4, &prepared));
  for (int i = 0; i < REPEATS; i++) check(hsad_submit(stream, prepared, NULL));

  float actual, expected = 0;
  check(hsad_sgemm(stream, 'T', 'N', 1, 1, N, 1, x, N, y, N, 0, dot, 1));
  check(hsad_download(stream, &actual, dot, sizeof actual));
  for (int i = 0; i < N; i++) expected += values[i] * (1 + (1 + REPEATS) * a * values[i]);

  uint64_t start, end;
  check(hsad_event_timing(timed, &start, &end));
  printf("x . y = %g, expected %g; one saxpy took %.1f us on a %s%s\n", actual, expected,
         (end - start) / 1e3, info.is_virtual ? "virtual " : "", info.target);

  check(hsad_event_destroy(timed));
  check(hsad_prepared_destroy(prepared));
  check(hsad_free(x));
  check(hsad_free(y));
  check(hsad_free(dot));
  check(hsad_stream_destroy(stream));
  check(hsad_kernel_destroy(saxpy));
  check(hsad_module_destroy(module));
  return actual != expected;
}
