// Prints the processor of the first GPU.
#include <hsad.h>
#include <stdio.h>

int main(void) {
  const hsad_gpu *gpu;
  hsad_gpu_info info = {.struct_size = sizeof info};
  if (hsad_gpu_get(0, &gpu) != HSAD_OK || hsad_gpu_get_info(gpu, &info) != HSAD_OK) {
    fprintf(stderr, "%s\n", hsad_last_error());
    return 1;
  }
  printf("%s", info.target);
  return 0;
}
