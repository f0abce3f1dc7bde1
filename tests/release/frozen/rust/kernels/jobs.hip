// Adds the two inputs, after some busy work whose length stands for the job's cost.
extern "C" __attribute__((global)) void job(unsigned *out, const unsigned *a, const unsigned *b, unsigned cost) {
  unsigned i = __builtin_amdgcn_workitem_id_x();
  for (unsigned step = 0; step < cost; step++) asm volatile("s_nop 0");
  out[i] = a[i] + b[i];
}
