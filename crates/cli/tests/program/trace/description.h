// What hsa_amd_queue_create takes for each queue, as version 1 lays it out for the compute engine.
#include <hsa/hsa.h>

struct Description {
  uint16_t version, flags;
  uint8_t engine, reserved_header[3];
  uint32_t bytes, priority;
  void (*callback)(hsa_status_t, hsa_queue_t *, void *);
  void *data;
  hsa_queue_t *queue;
  const uint32_t *cu_mask;
  uint32_t type, private_bytes, cu_mask_count, reserved_compute[3], traffic_class;
  uint8_t reserved[20];
};

extern "C" __attribute__((weak)) hsa_status_t hsa_amd_queue_create(hsa_agent_t, Description *, uint32_t);
