// How many of `n` values are below `limit`. The whole group takes part.
__device__ unsigned count_below(const unsigned *values, unsigned n, unsigned limit) {
  __shared__ unsigned count;
  if (hsad::item() == 0) count = 0;
  hsad::sync_group();
  unsigned mine = 0;
  for (unsigned i = hsad::item(); i < n; i += 128) mine += values[i] < limit;
  __atomic_fetch_add(&count, mine, __ATOMIC_RELAXED);
  hsad::sync_group();
  return count;
}

// The function as an ordinary kernel, and inside a resident one.
extern "C" __attribute__((global)) void launched(unsigned *out, const unsigned *values, unsigned n, unsigned limit) {
  *out = count_below(values, n, limit);
}
HSAD_RESIDENT(worker, count_below)
