// No runtime that the tests can install has hsa_amd_queue_create yet. This tool loads before the
// tracer, and hands it the table of one that has: longer, and with that function in AMD's place.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstring>

struct Version { uint32_t major, bytes, step, reserved; };
struct Table { Version version; void *entries[128]; };
struct Tables { Version version; Table *core, *amd; };
const int QUEUE_CREATE = 7, CU_SET_MASK = 10, AMD_QUEUE_CREATE = 86;

Table grown;
decltype(hsa_queue_create) *queue_create;
decltype(hsa_amd_queue_cu_set_mask) *cu_set_mask;

hsa_status_t create(hsa_agent_t agent, Description *all, uint32_t count) {
  hsa_status_t first_error = HSA_STATUS_SUCCESS;
  for (Description *one = all; one < all + count; one++) {
    hsa_status_t status = queue_create(agent, one->bytes / 64, one->type, one->callback, one->data,
                                       one->private_bytes, UINT32_MAX, &one->queue);
    if (status == HSA_STATUS_SUCCESS && one->cu_mask_count)
      status = cu_set_mask(one->queue, one->cu_mask_count, one->cu_mask);
    if (first_error == HSA_STATUS_SUCCESS) first_error = status;
  }
  return first_error;
}

extern "C" hsa_status_t hsa_amd_queue_create(hsa_agent_t agent, Description *all, uint32_t count) {
  return ((decltype(create) *)grown.entries[AMD_QUEUE_CREATE])(agent, all, count);
}

extern "C" bool OnLoad(Tables *tables) {
  queue_create = (decltype(queue_create))tables->core->entries[QUEUE_CREATE];
  cu_set_mask = (decltype(cu_set_mask))tables->amd->entries[CU_SET_MASK];
  memcpy(&grown, tables->amd, tables->amd->version.bytes);
  grown.version.bytes = sizeof grown;
  grown.entries[AMD_QUEUE_CREATE] = (void *)create;
  tables->amd = &grown;
  return true;
}
