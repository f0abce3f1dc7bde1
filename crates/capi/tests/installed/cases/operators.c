#include "rig.h"

#define FLOATS(...) (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__})

static void fill_takes_each_size_at_any_address(void) {
  const char *value = "0123456789abcdefg";
  for (size_t size = 1; size <= 17; size++) {
    char expected[64] = {0}, *memory = uploaded(expected, sizeof expected);
    for (size_t i = 0; i < 3 * size; i++) expected[5 + i] = value[i % size];
    OK(hsad_fill(stream, memory + 5, 3, value, size));
    ASSERT(holds(memory, expected, sizeof expected));
    FAILS(INVALID_INPUT, "ends after 64", hsad_fill(stream, memory, SIZE_MAX / size, value, size));
    FAILS(INVALID_INPUT, "values of 0 bytes", hsad_fill(stream, memory, 1, value, 0));
  }
}

static void vecadd_works_in_place_and_sees_the_hosts_writes(void) {
  float *a = uploaded(FLOATS(1, 2, 3)), *b = on_host(12);
  for (int round = 1; round <= 2; round++) {
    b[0] = b[2] = 10 * round;
    OK(hsad_vecadd(stream, a, b, a, 3));
    OK(hsad_stream_synchronize(stream));
  }
  ASSERT(holds(a, FLOATS(31, 2, 33)));
  OK(hsad_vecadd(stream, NULL, NULL, NULL, 0));
  FAILS(INVALID_INPUT, "overlap", hsad_vecadd(stream, a, b, a + 1, 2));
  FAILS(INVALID_INPUT, "`b` needs 12", hsad_vecadd(stream, a, b + 1, a, 3));
  FAILS(INVALID_INPUT, "aligned", hsad_vecadd(stream, a, (float *)((char *)b + 1), a, 1));
}

static void sgemm_takes_the_arguments_of_blas(void) {
  float *a = uploaded(FLOATS(1, 2, -1, 3, 4)), *b = uploaded(FLOATS(5, 6, 7, 8));
  float *c = uploaded(FLOATS(1, 1, 1, 1));
  OK(hsad_sgemm(stream, 'n', 'T', 2, 2, 2, 1, a, 3, b, 2, 1, c, 2));
  ASSERT(holds(c, FLOATS(27, 39, 31, 45)));
  OK(hsad_sgemm(stream, 'C', 'N', 2, 2, 2, 2, a, 3, b, 2, 0, c, 2));
  ASSERT(holds(c, FLOATS(34, 78, 46, 106)));
  OK(hsad_sgemm(stream, 'N', 'N', 2, 2, 2, 0, NULL, 2, NULL, 2, 0.5, c, 2));
  ASSERT(holds(c, FLOATS(17, 39, 23, 53)));
  FAILS(INVALID_INPUT, "`trans_b`", hsad_sgemm(stream, 'N', 1, 2, 2, 2, 1, a, 3, b, 2, 0, c, 2));
  FAILS(INVALID_INPUT, "lda = 1", hsad_sgemm(stream, 'N', 'N', 2, 2, 2, 1, a, 1, b, 2, 0, c, 2));
  FAILS(INVALID_INPUT, "`c` needs 20", hsad_sgemm(stream, 'N', 'N', 2, 2, 2, 1, a, 3, b, 2, 0, c, 3));
}

static void conv2d_agrees_by_every_algorithm(void) {
  hsad_conv2d_shape shape = {.struct_size = sizeof shape,
                             .input = {1, 1, 3, 3},
                             .filter = {1, 1, 2, 2},
                             .padding = {0, 1},
                             .stride = {1, 2},
                             .dilation = {2, 1}};
  size_t sizes[4], bytes;
  uint32_t winner;
  uint64_t time;
  OK(hsad_conv2d_output_shape(&shape, sizes));
  ASSERT(!memcmp(sizes, (size_t[]){1, 1, 1, 2}, sizeof sizes));
  ASSERT(hsad_conv2d_workspace_bytes(&shape, HSAD_CONV_DIRECT, &bytes) == HSAD_OK && bytes == 0);
  ASSERT(hsad_conv2d_workspace_bytes(&shape, HSAD_CONV_AUTO, &bytes) == HSAD_OK && bytes == 32);
  OK(hsad_conv2d_find(stream, &shape, &winner, &time));
  ASSERT((winner == HSAD_CONV_DIRECT || winner == HSAD_CONV_GEMM) && time > 0);

  float *input = uploaded(FLOATS(1, 2, 3, 4, 5, 6, 7, 8, 9)), *output;
  float *filter = uploaded(FLOATS(1000, 100, 10, 1)), *workspace = on_device(bytes);
  for (uint32_t algorithm = HSAD_CONV_AUTO; algorithm <= HSAD_CONV_GEMM; algorithm++) {
    output = uploaded(FLOATS(-1, -1));
    OK(hsad_conv2d(stream, &shape, algorithm, input, filter, output, workspace, bytes));
    ASSERT(holds(output, FLOATS(107, 2389)));
  }
  FAILS(INVALID_INPUT, "workspace", hsad_conv2d(stream, &shape, HSAD_CONV_GEMM, input, filter, output, NULL, 0));
  FAILS(INVALID_INPUT, "overlap", hsad_conv2d(stream, &shape, HSAD_CONV_AUTO, input, filter, input, NULL, 0));
  FAILS(INVALID_INPUT, "HSAD_CONV_", hsad_conv2d(stream, &shape, 3, input, filter, output, NULL, 0));
}

int main(void) {
  set_up();
  fill_takes_each_size_at_any_address();
  vecadd_works_in_place_and_sees_the_hosts_writes();
  sgemm_takes_the_arguments_of_blas();
  conv2d_agrees_by_every_algorithm();
  return 0;
}
