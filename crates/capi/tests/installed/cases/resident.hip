__device__ double mix(double x, int n) { return x * n; }
__device__ unsigned add_one(unsigned *values) { return ++values[hsad::group() * hsad::group_size() + hsad::item()]; }
__device__ void block(unsigned *flag) { while (!__atomic_load_n(flag, __ATOMIC_RELAXED)) __builtin_amdgcn_s_sleep(8); }
__device__ void trap() { __builtin_trap(); }
HSAD_RESIDENT(worker, hsad::on_wave(mix), hsad::on_grid(add_one), block, trap)
