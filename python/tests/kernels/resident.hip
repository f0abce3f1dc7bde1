// The tests put hsad_resident.h before this.
__device__ unsigned state;
__device__ unsigned fold(unsigned value) { return hsad::item() == 0 ? state = state * 31 + value : 0; }

__device__ float total(float *partial, const float *values, int n) {
  if (hsad::item() == 0) {
    float sum = 0;
    for (int i = hsad::group(); i < n; i += hsad::groups()) sum += values[i];
    partial[hsad::group()] = sum;
  }
  hsad::sync_grid();
  float all = 0;
  for (unsigned group = 0; group < hsad::groups(); group++) all += partial[group];
  return all;
}

template <class T> __device__ T same(T value) { return value; }
struct Pair { int index; float value; };
__device__ void await(const unsigned *flag) { while (!__atomic_load_n(flag, __ATOMIC_RELAXED)) __builtin_amdgcn_s_sleep(8); }
__device__ void trap() { __builtin_trap(); }

HSAD_RESIDENT(worker, hsad::on_wave(fold), hsad::on_grid(total), same<short>, same<unsigned long>, same<double>,
              same<_Float16>, same<bool>, same<Pair>, await, trap)
