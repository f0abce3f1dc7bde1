// Prints COUNT values of each of three rocRAND generators, one generator to a line.
#include <hip/hip_runtime_api.h>
#include <rocrand/rocrand.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) if (call) { fprintf(stderr, "failed: %s\n", #call); exit(3); }

int main(int argc, char **argv) {
  CHECK(argc != 3);
  size_t count = atoi(argv[2]), bytes = count * sizeof(unsigned);
  unsigned *device, *host = new unsigned[count];
  CHECK(hipMalloc((void **)&device, bytes));
  rocrand_rng_type types[] = {ROCRAND_RNG_PSEUDO_PHILOX4_32_10, ROCRAND_RNG_QUASI_SOBOL32,
                              ROCRAND_RNG_PSEUDO_MRG32K3A};
  for (int type = 0; type < 3; type++) {
    rocrand_generator generator;
    CHECK(rocrand_create_generator(&generator, types[type]));
    if (types[type] == ROCRAND_RNG_QUASI_SOBOL32) {
      CHECK(rocrand_set_quasi_random_generator_dimensions(generator, 4));
    } else {
      CHECK(rocrand_set_seed(generator, strtoull(argv[1], NULL, 10)));
    }
    CHECK(rocrand_generate(generator, device, count));
    CHECK(hipMemcpy(host, device, bytes, hipMemcpyDeviceToHost));
    CHECK(rocrand_destroy_generator(generator));
    for (size_t i = 0; i < count; i++) printf("%u ", host[i]);
    printf("\n");
  }
}
