// A stand-in for one token of a decoder, in integers so that results compare exactly.
#define KERNEL extern "C" __attribute__((global)) void
#define LANE __builtin_amdgcn_workitem_id_x()

KERNEL embed(unsigned *state, unsigned token) { state[LANE] += token * (LANE + 1); }

KERNEL layer(unsigned *out, const unsigned *in, const unsigned *weights, unsigned number) {
  out[LANE] = in[LANE] * weights[LANE] + in[(LANE + 1) % 64] + number;
}

KERNEL emit(unsigned *history, const unsigned *state, unsigned position) {
  history[position * 64 + LANE] = state[LANE];
}
