// Opens the runtime by each of its arguments, starts it, and prints the file that it came from.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    void *runtime = dlopen(argv[i], RTLD_NOW);
    int (*init)(void) = runtime ? dlsym(runtime, "hsa_init") : NULL;
    Dl_info found;
    if (!init || init() != 0 || !dladdr(init, &found)) return fprintf(stderr, "not %s\n", argv[i]), 1;
    puts(found.dli_fname);
  }
}
