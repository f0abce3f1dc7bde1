// A caller for the phase protocol of hostcalls, which the installed device libraries predate.
// It calls for one work-item of each wave.

typedef struct { ulong lanes; uint service; } Header;
typedef struct { ulong kind; atomic_ulong value; global atomic_ulong *mailbox; uint event; } Signal;
typedef struct {
  global atomic_uint *ours, *hosts, *taken;
  global Header *headers;
  global ulong *payloads;
  global Signal *doorbell;
  uint packets;
} Buffer;

#define SYSTEM memory_scope_all_svm_devices
#define READ(word) __opencl_atomic_load(word, memory_order_acquire, SYSTEM)
#define WRITE(word, value) __opencl_atomic_store(word, value, memory_order_release, SYSTEM)
#define BIT(op, word, bits) __opencl_atomic_fetch_##op(word, bits, memory_order_relaxed, memory_scope_device)

// The name marks the protocol. The device libraries keep the time of their last ring here.
static volatile global ulong last_signal_time;

static global Buffer *buffer(void) {
  return ((global Buffer *constant *)__builtin_amdgcn_implicitarg_ptr())[10];
}

static uint take_packet(global Buffer *b) {
  for (uint packet = 0;; packet = packet + 1 < b->packets ? packet + 1 : 0) {
    uint bit = 1u << packet % 32;
    if (BIT(or, b->taken + packet / 32, bit) & bit) continue;
    if (READ(b->ours + packet) == READ(b->hosts + packet)) return packet;
    BIT(and, b->taken + packet / 32, ~bit);
  }
}

static ulong call(uint service, ulong a, ulong b, ulong c, ulong d, bool rings) {
  global Buffer *host = buffer();
  uint packet = take_packet(host), lane = __builtin_amdgcn_workitem_id_x();
  host->headers[packet] = (Header){1ul << lane, service};
  global ulong *slot = host->payloads + (packet * 64 + lane) * 8;
  slot[0] = a, slot[1] = b, slot[2] = c, slot[3] = d;
  uint phase = READ(host->ours + packet) ^ 1;
  WRITE(host->ours + packet, phase);
  if (rings) {
    last_signal_time = 1;
    global Signal *doorbell = host->doorbell;
    __opencl_atomic_fetch_add(&doorbell->value, 1, memory_order_release, SYSTEM);
    if (doorbell->mailbox) {
      WRITE(doorbell->mailbox, doorbell->event);
      __builtin_amdgcn_s_sendmsg(1, __builtin_amdgcn_readfirstlane(doorbell->event) & 0xff);
    }
  }
  while (READ(host->hosts + packet) != phase) __builtin_amdgcn_s_sleep(1);
  ulong answer = slot[0];
  BIT(and, host->taken + packet / 32, ~(1u << packet % 32));
  return answer;
}

// Prints the group's number in two calls, from the group's last work-item.
kernel void count(global uint *lengths, uint rings) {
  uint group = __builtin_amdgcn_workgroup_id_x();
  if (__builtin_amdgcn_workitem_id_x() + 1 != __builtin_amdgcn_workgroup_size_x()) return;
  const ulong begins = 1, ends = 2, word = 1 << 5, format = '#' | '%' << 8 | 'd' << 16;
  ulong message = call(2, begins | 2 * word, 0, format, 0, rings > 0);
  lengths[group] = call(2, message & ~0xfful | ends | word, group, 0, 0, rings > 1);
}

kernel void allocate(void) { call(3, 0, 4096, 0, 0, true); }

// Leaves every packet taken, as the waves of a large kernel do when their queue is stopped.
kernel void hoard(void) {
  global Buffer *host = buffer();
  call(2, 0, 0, 0, 0, true);
  for (uint word = 0; word * 32 < host->packets; word++) BIT(or, host->taken + word, ~0u);
  __builtin_trap();
}
