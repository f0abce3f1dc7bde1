// What launch.py cannot do from Python: callgrind's requests, and HIP's launches from C.
#include <stdint.h>
#include <valgrind/callgrind.h>

void start(void) { CALLGRIND_START_INSTRUMENTATION; }
void toggle(void) { CALLGRIND_TOGGLE_COLLECT; }

void finish(const char *label) {
  CALLGRIND_DUMP_STATS_AT(label);
  CALLGRIND_STOP_INSTRUMENTATION;
}

typedef int Launch(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned lds, void *stream, void **args, void **extra);

int launch_in_hip(Launch *launch, void *function, void *stream, void *total, void *input, int count) {
  uint32_t step = 1;
  void *args[] = {&total, &input, &step};
  int status = 0;
  CALLGRIND_TOGGLE_COLLECT;
  while (count--) status |= launch(function, 1, 1, 1, 64, 1, 1, 0, stream, args, 0);
  CALLGRIND_TOGGLE_COLLECT;
  return status;
}
