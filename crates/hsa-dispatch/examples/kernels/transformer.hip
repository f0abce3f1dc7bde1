// The operators of a small decoder. Each work-item computes one value.
#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE static __attribute__((device))
#define LANE __builtin_amdgcn_workitem_id_x()

DEVICE float dot(const float *a, const float *b, unsigned n) {
  float sum = 0;
  for (unsigned i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

DEVICE float exponential(float x) { return __builtin_amdgcn_exp2f(x * 1.44269504f); }

KERNEL normalize(float *out, const float *x, unsigned n) {
  out[LANE] = x[LANE] * __builtin_amdgcn_rsqf(dot(x, x, n) / n + 1e-5f);
}

KERNEL project(float *out, const float *weights, const float *x, unsigned n) {
  out[LANE] = dot(weights + LANE * n, x, n);
}

KERNEL project_and_add(float *out, const float *weights, const float *x, unsigned n) {
  out[LANE] += dot(weights + LANE * n, x, n);
}

// Needs a float of LDS for each position up to this one.
KERNEL attend(float *out, const float *query, const float *keys, const float *values, unsigned n,
              unsigned position) {
  extern __attribute__((shared)) float scores[];
  for (unsigned past = LANE; past <= position; past += n)
    scores[past] = dot(query, keys + past * n, n) * __builtin_amdgcn_rsqf(n);
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  float highest = scores[0], total = 0, sum = 0;
  for (unsigned past = 1; past <= position; past++) highest = __builtin_fmaxf(highest, scores[past]);
  for (unsigned past = 0; past <= position; past++) {
    const float weight = exponential(scores[past] - highest);
    total += weight;
    sum += weight * values[past * n + LANE];
  }
  out[LANE] = sum / total;
}

KERNEL gate(float *hidden, const float *gates) {
  hidden[LANE] *= gates[LANE] / (1 + exponential(-gates[LANE]));
}
