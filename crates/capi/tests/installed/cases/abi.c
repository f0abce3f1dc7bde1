// What programs have been compiled against. Lines are added to this file and never changed, except
// that a SIZE grows with its struct. It compiles and links only while the header and library agree.
#include "rig.h"

#define CONSTANT(name, value) _Static_assert(name == value, #name)
#define SIZE(type, bytes) _Static_assert(sizeof(type) == bytes, #type)
#define FIELD(type, offset, name, its_type)                                                \
  _Static_assert(offsetof(type, name) == offset &&                                         \
                     __builtin_types_compatible_p(__typeof__(((type *)0)->name), its_type), \
                 #name)
#define RETURNS(result, name, ...) result (*pinned_##name)(__VA_ARGS__) = name
#define FUNCTION(...) RETURNS(int32_t, __VA_ARGS__)

CONSTANT(HSAD_WAIT_DEFAULT, 0);
CONSTANT(HSAD_WAIT_SPIN, 1);
CONSTANT(HSAD_WAIT_BLOCK, 2);
CONSTANT(HSAD_STREAM_DEVICE_KERNARGS, 1);
CONSTANT(HSAD_CONV_AUTO, 0);
CONSTANT(HSAD_CONV_DIRECT, 1);
CONSTANT(HSAD_CONV_GEMM, 2);
CONSTANT(HSAD_POOL_DEVICE, 0);
CONSTANT(HSAD_POOL_HOST, 1);
CONSTANT(HSAD_POOL_KERNARG, 2);
CONSTANT(HSAD_PARAM_VALUE, 0);
CONSTANT(HSAD_PARAM_GRID, 1);
CONSTANT(HSAD_PARAM_LOCAL, 2);
CONSTANT(HSAD_LIMIT_WAVES, 0);
CONSTANT(HSAD_LIMIT_VECTOR_REGISTERS, 1);
CONSTANT(HSAD_LIMIT_SCALAR_REGISTERS, 2);
CONSTANT(HSAD_LIMIT_LDS, 3);
CONSTANT(HSAD_LIMIT_BARRIERS, 4);
CONSTANT(HSAD_OK, 0);
CONSTANT(HSAD_ERROR_INVALID_INPUT, 1);
CONSTANT(HSAD_ERROR_NO_RUNTIME, 2);
CONSTANT(HSAD_ERROR_NO_GPU, 3);
CONSTANT(HSAD_ERROR_PERMISSION, 4);
CONSTANT(HSAD_ERROR_IO, 5);
CONSTANT(HSAD_ERROR_CODE_OBJECT, 6);
CONSTANT(HSAD_ERROR_NOT_FOUND, 7);
CONSTANT(HSAD_ERROR_ARGUMENTS, 8);
CONSTANT(HSAD_ERROR_GRID, 9);
CONSTANT(HSAD_ERROR_UNSUPPORTED, 10);
CONSTANT(HSAD_ERROR_OUT_OF_RESOURCES, 11);
CONSTANT(HSAD_ERROR_TIMEOUT, 12);
CONSTANT(HSAD_ERROR_QUEUE_FAILED, 13);
CONSTANT(HSAD_ERROR_MEMORY_FAULT, 14);
CONSTANT(HSAD_ERROR_FORKED, 15);
CONSTANT(HSAD_ERROR_RUNTIME, 16);
CONSTANT(HSAD_ERROR_INTERNAL, 17);

FIELD(hsad_gpu_info, 0, struct_size, size_t);
FIELD(hsad_gpu_info, 8, target, const char *);
FIELD(hsad_gpu_info, 16, product, const char *);
FIELD(hsad_gpu_info, 24, uuid, const char *);
FIELD(hsad_gpu_info, 32, pci_address, const char *);
FIELD(hsad_gpu_info, 40, memory_bytes, size_t);
FIELD(hsad_gpu_info, 48, lds_bytes, size_t);
FIELD(hsad_gpu_info, 56, max_group_size, size_t);
FIELD(hsad_gpu_info, 64, compute_units, uint32_t);
FIELD(hsad_gpu_info, 68, wavefront_size, uint32_t);
FIELD(hsad_gpu_info, 72, max_clock_mhz, uint32_t);
FIELD(hsad_gpu_info, 76, is_virtual, uint32_t);
SIZE(hsad_gpu_info, 80);

FIELD(hsad_kernel_info, 0, struct_size, size_t);
FIELD(hsad_kernel_info, 8, name, const char *);
FIELD(hsad_kernel_info, 16, arg_count, size_t);
FIELD(hsad_kernel_info, 24, kernarg_bytes, size_t);
FIELD(hsad_kernel_info, 32, lds_bytes, size_t);
FIELD(hsad_kernel_info, 40, scratch_bytes, size_t);
FIELD(hsad_kernel_info, 48, max_group_size, size_t);
FIELD(hsad_kernel_info, 56, wavefront_size, uint32_t);
FIELD(hsad_kernel_info, 60, has_metadata, uint32_t);
SIZE(hsad_kernel_info, 64);

FIELD(hsad_stream_options, 0, struct_size, size_t);
FIELD(hsad_stream_options, 8, flags, uint64_t);
FIELD(hsad_stream_options, 16, queue_size, size_t);
FIELD(hsad_stream_options, 24, kernarg_bytes, size_t);
FIELD(hsad_stream_options, 32, priority, int32_t);
FIELD(hsad_stream_options, 36, wait, uint32_t);
FIELD(hsad_stream_options, 40, timeout_ns, uint64_t);
FIELD(hsad_stream_options, 48, compute_units, const uint32_t *);
FIELD(hsad_stream_options, 56, compute_unit_count, size_t);
FIELD(hsad_stream_options, 64, hsa_queue, void *);
FIELD(hsad_stream_options, 72, host_copy_limit, size_t);
SIZE(hsad_stream_options, 80);

FIELD(hsad_place, 0, struct_size, size_t);
FIELD(hsad_place, 8, pointer, const void *);
FIELD(hsad_place, 16, param, size_t);
FIELD(hsad_place, 24, step, size_t);
SIZE(hsad_place, 32);

FIELD(hsad_occupancy, 0, struct_size, size_t);
FIELD(hsad_occupancy, 8, groups, uint32_t);
FIELD(hsad_occupancy, 12, waves_per_simd, uint32_t);
FIELD(hsad_occupancy, 16, max_waves_per_simd, uint32_t);
FIELD(hsad_occupancy, 20, limit, uint32_t);
SIZE(hsad_occupancy, 24);

FIELD(hsad_grid, 0, struct_size, size_t);
FIELD(hsad_grid, 8, dimensions, size_t);
FIELD(hsad_grid, 16, groups, size_t[3]);
FIELD(hsad_grid, 40, items, size_t[3]);
FIELD(hsad_grid, 64, group_size, size_t[3]);
FIELD(hsad_grid, 88, lds_bytes, size_t);
FIELD(hsad_grid, 96, stack_bytes, size_t);
FIELD(hsad_grid, 104, offset, size_t[3]);
SIZE(hsad_grid, 128);

FIELD(hsad_conv2d_shape, 0, struct_size, size_t);
FIELD(hsad_conv2d_shape, 8, input, size_t[4]);
FIELD(hsad_conv2d_shape, 40, filter, size_t[4]);
FIELD(hsad_conv2d_shape, 72, padding, size_t[2]);
FIELD(hsad_conv2d_shape, 88, stride, size_t[2]);
FIELD(hsad_conv2d_shape, 104, dilation, size_t[2]);
SIZE(hsad_conv2d_shape, 120);

RETURNS(const char *, hsad_last_error, void);
RETURNS(const char *, hsad_status_name, hsad_status);
RETURNS(const char *, hsad_version, void);
FUNCTION(hsad_init, const char *, const char *);
FUNCTION(hsad_runtime_path, const char **);
FUNCTION(hsad_gpu_count, size_t *);
FUNCTION(hsad_gpu_get, size_t, const hsad_gpu **);
FUNCTION(hsad_gpu_find, const char *, const hsad_gpu **);
FUNCTION(hsad_gpu_get_info, const hsad_gpu *, hsad_gpu_info *);
FUNCTION(hsad_gpu_synchronize, const hsad_gpu *);
FUNCTION(hsad_alloc, const hsad_gpu *, size_t, void **);
FUNCTION(hsad_alloc_host, const hsad_gpu *, size_t, void **);
FUNCTION(hsad_import, const hsad_gpu *, void *, size_t);
FUNCTION(hsad_free, void *);
FUNCTION(hsad_allow_access, const hsad_gpu *, const void *);
FUNCTION(hsad_upload, hsad_stream *, void *, const void *, size_t);
FUNCTION(hsad_download, hsad_stream *, void *, const void *, size_t);
FUNCTION(hsad_copy, hsad_stream *, void *, const void *, size_t);
FUNCTION(hsad_module_load, const hsad_gpu *, const char *, hsad_module **);
FUNCTION(hsad_module_load_bytes, const hsad_gpu *, const void *, size_t, hsad_module **);
FUNCTION(hsad_module_destroy, hsad_module *);
FUNCTION(hsad_module_kernel_name, const hsad_module *, size_t, const char **);
FUNCTION(hsad_module_kernel, const hsad_module *, const char *, hsad_kernel **);
FUNCTION(hsad_module_variable, const hsad_module *, const char *, void **, size_t *);
FUNCTION(hsad_module_read, const hsad_module *, const char *, void *, size_t);
FUNCTION(hsad_module_write, const hsad_module *, const char *, const void *, size_t);
FUNCTION(hsad_kernel_destroy, hsad_kernel *);
FUNCTION(hsad_kernel_get_info, const hsad_kernel *, hsad_kernel_info *);
FUNCTION(hsad_kernel_arg, const hsad_kernel *, size_t, size_t *, size_t *);
FUNCTION(hsad_stream_create, const hsad_gpu *, const hsad_stream_options *, hsad_stream **);
FUNCTION(hsad_stream_destroy, hsad_stream *);
FUNCTION(hsad_stream_synchronize, hsad_stream *);
FUNCTION(hsad_stream_synchronize_for, hsad_stream *, uint64_t);
FUNCTION(hsad_stream_query, hsad_stream *, bool *);
FUNCTION(hsad_stream_abort, hsad_stream *);
FUNCTION(hsad_stream_record, hsad_stream *, hsad_event **);
FUNCTION(hsad_stream_wait, hsad_stream *, const hsad_event *);
FUNCTION(hsad_event_destroy, hsad_event *);
FUNCTION(hsad_event_synchronize, const hsad_event *);
FUNCTION(hsad_event_synchronize_for, const hsad_event *, uint64_t);
FUNCTION(hsad_event_query, const hsad_event *, bool *);
FUNCTION(hsad_event_timing, const hsad_event *, uint64_t *, uint64_t *);
FUNCTION(hsad_launch, hsad_stream *, const hsad_kernel *, const hsad_grid *, void *const *, size_t,
         hsad_event **);
FUNCTION(hsad_launch_packed, hsad_stream *, const hsad_kernel *, const hsad_grid *, const void *,
         size_t, hsad_event **);
FUNCTION(hsad_prepare, hsad_stream *, const hsad_kernel *, const hsad_grid *, void *const *, size_t,
         hsad_prepared **);
FUNCTION(hsad_prepare_packed, hsad_stream *, const hsad_kernel *, const hsad_grid *, const void *,
         size_t, hsad_prepared **);
FUNCTION(hsad_submit, hsad_stream *, const hsad_prepared *, hsad_event **);
FUNCTION(hsad_prepared_set_arg, hsad_prepared *, size_t, const void *, size_t);
FUNCTION(hsad_prepared_set_grid, hsad_prepared *, const hsad_grid *);
FUNCTION(hsad_prepared_destroy, hsad_prepared *);
FUNCTION(hsad_graph_create, hsad_stream *, hsad_graph **);
FUNCTION(hsad_graph_add, hsad_graph *, const hsad_kernel *, const hsad_grid *, void *const *,
         size_t, const size_t *, size_t, size_t *);
FUNCTION(hsad_graph_add_packed, hsad_graph *, const hsad_kernel *, const hsad_grid *, const void *,
         size_t, const size_t *, size_t, size_t *);
FUNCTION(hsad_graph_build, hsad_graph *);
FUNCTION(hsad_graph_build_pm4, hsad_graph *);
FUNCTION(hsad_graph_pm4, const hsad_graph *, const uint32_t **, size_t *);
FUNCTION(hsad_graph_pm4_text, const hsad_graph *, char *, size_t, size_t *);
FUNCTION(hsad_replay, hsad_stream *, const hsad_graph *);
FUNCTION(hsad_graph_set_arg, hsad_graph *, size_t, size_t, const void *, size_t);
FUNCTION(hsad_graph_set_grid, hsad_graph *, size_t, const hsad_grid *);
FUNCTION(hsad_graph_destroy, hsad_graph *);
FUNCTION(hsad_fill, hsad_stream *, void *, size_t, const void *, size_t);
FUNCTION(hsad_vecadd, hsad_stream *, const float *, const float *, float *, size_t);
FUNCTION(hsad_sgemm, hsad_stream *, char, char, size_t, size_t, size_t, float, const float *,
         size_t, const float *, size_t, float, float *, size_t);
FUNCTION(hsad_conv2d_output_shape, const hsad_conv2d_shape *, size_t *);
FUNCTION(hsad_conv2d_workspace_bytes, const hsad_conv2d_shape *, uint32_t, size_t *);
FUNCTION(hsad_conv2d_find, hsad_stream *, const hsad_conv2d_shape *, uint32_t *, uint64_t *);
FUNCTION(hsad_conv2d, hsad_stream *, const hsad_conv2d_shape *, uint32_t, const float *,
         const float *, float *, void *, size_t);
FUNCTION(hsad_gpu_hsa_agent, const hsad_gpu *, uint64_t *);
FUNCTION(hsad_gpu_hsa_pool, const hsad_gpu *, uint32_t, uint64_t *);
FUNCTION(hsad_stream_hsa_queue, hsad_stream *, void **);
FUNCTION(hsad_event_hsa_signal, const hsad_event *, uint64_t *);
FUNCTION(hsad_kernel_hsa_object, const hsad_kernel *, uint64_t *);
FUNCTION(hsad_copy_2d, hsad_stream *, void *, size_t, const void *, size_t, size_t, size_t);
FUNCTION(hsad_arena_create, const hsad_gpu *, size_t, hsad_arena **);
FUNCTION(hsad_arena_adopt, void *, hsad_arena **);
FUNCTION(hsad_arena_take, hsad_arena *, size_t, void **);
FUNCTION(hsad_arena_remaining, const hsad_arena *, size_t *);
FUNCTION(hsad_arena_destroy, hsad_arena *);
FUNCTION(hsad_split, void *);
FUNCTION(hsad_buffer_pool_create, const hsad_gpu *, hsad_buffer_pool **);
FUNCTION(hsad_buffer_pool_held_bytes, const hsad_buffer_pool *, size_t *);
FUNCTION(hsad_buffer_pool_trim, const hsad_buffer_pool *, size_t);
FUNCTION(hsad_buffer_pool_destroy, hsad_buffer_pool *);
FUNCTION(hsad_stream_alloc, hsad_stream *, const hsad_buffer_pool *, size_t, void **);
FUNCTION(hsad_stream_free, hsad_stream *, void *);
FUNCTION(hsad_kernel_occupancy, const hsad_kernel *, const hsad_grid *, hsad_occupancy *);
FUNCTION(hsad_event_node_timing, const hsad_event *, size_t, uint64_t *, uint64_t *);
FUNCTION(hsad_gpu_timing_of_ticks, const hsad_gpu *, uint64_t, uint64_t, uint64_t *, uint64_t *);
FUNCTION(hsad_replay_recorded, hsad_stream *, const hsad_graph *, hsad_event **);
FUNCTION(hsad_replay_timed, hsad_stream *, const hsad_graph *, hsad_event **);
FUNCTION(hsad_graph_add_copy, hsad_graph *, const hsad_place *, const hsad_place *, size_t, size_t *);
FUNCTION(hsad_graph_add_copy_2d, hsad_graph *, const hsad_place *, size_t, const hsad_place *, size_t,
         size_t, size_t, size_t *);
FUNCTION(hsad_graph_add_upload, hsad_graph *, const hsad_place *, const void *, size_t, size_t *);
FUNCTION(hsad_graph_add_fill, hsad_graph *, const hsad_place *, size_t, const void *, size_t, size_t *);
FUNCTION(hsad_graph_add_fill_param, hsad_graph *, const hsad_place *, size_t, size_t, size_t *);
FUNCTION(hsad_graph_bind_place, hsad_graph *, size_t, size_t, const hsad_place *, size_t);
FUNCTION(hsad_graph_derive_edges, hsad_graph *);
FUNCTION(hsad_graph_declare, hsad_graph *, size_t, const void *const *, size_t, const void *const *,
         size_t);
FUNCTION(hsad_graph_param, hsad_graph *, uint32_t, const void *, size_t, size_t *);
FUNCTION(hsad_graph_map, hsad_graph *, size_t, uint32_t, size_t, void (*)(const void *, void *, void *),
         void *, size_t *);
FUNCTION(hsad_graph_bind_arg, hsad_graph *, size_t, size_t, size_t);
FUNCTION(hsad_graph_bind_grid, hsad_graph *, size_t, size_t);
FUNCTION(hsad_graph_set, hsad_graph *, size_t, const void *, size_t);
FUNCTION(hsad_stream_wait_for_hip, hsad_stream *, void *);
FUNCTION(hsad_stream_hand_to_hip, hsad_stream *, void *, hsad_event **);
FUNCTION(hsad_stream_wait_signal, hsad_stream *, uint64_t);
FUNCTION(hsad_stream_set_signal, hsad_stream *, uint64_t, hsad_event **);
FUNCTION(hsad_stream_submit_packet, hsad_stream *, const void *);

CONSTANT(HSAD_RESIDENT_DEVICE_REQUESTS, 1);
FIELD(hsad_resident_options, 0, struct_size, size_t);
FIELD(hsad_resident_options, 8, flags, uint64_t);
FIELD(hsad_resident_options, 16, groups, uint32_t);
FIELD(hsad_resident_options, 20, group_size, uint32_t);
FIELD(hsad_resident_options, 24, lds_bytes, uint32_t);
FIELD(hsad_resident_options, 28, stack_bytes, uint32_t);
FIELD(hsad_resident_options, 32, capacity, size_t);
FIELD(hsad_resident_options, 40, idle_ns, uint64_t);
FIELD(hsad_resident_options, 48, priority, int32_t);
FIELD(hsad_resident_options, 52, wait, uint32_t);
FIELD(hsad_resident_options, 56, timeout_ns, uint64_t);
FIELD(hsad_resident_options, 64, compute_units, const uint32_t *);
FIELD(hsad_resident_options, 72, compute_unit_count, size_t);
SIZE(hsad_resident_options, 80);
SIZE(hsad_ticket, 16);
FUNCTION(hsad_resident_create, const hsad_module *, const char *, const hsad_resident_options *, hsad_resident **);
FUNCTION(hsad_resident_max_groups, const hsad_module *, const char *, const hsad_resident_options *, uint32_t *);
FUNCTION(hsad_resident_function, const hsad_resident *, const char *, size_t *);
FUNCTION(hsad_resident_call, hsad_resident *, size_t, void *const *, size_t, void *, size_t);
FUNCTION(hsad_resident_post, hsad_resident *, size_t, void *const *, size_t, hsad_ticket *);
FUNCTION(hsad_resident_wait, hsad_resident *, const hsad_ticket *, void *, size_t);
FUNCTION(hsad_resident_wait_for, hsad_resident *, const hsad_ticket *, void *, size_t, uint64_t);
FUNCTION(hsad_resident_query, hsad_resident *, const hsad_ticket *, bool *);
FUNCTION(hsad_resident_record, hsad_resident *, hsad_event **);
FUNCTION(hsad_resident_wait_event, hsad_resident *, const hsad_event *);
FUNCTION(hsad_resident_synchronize, hsad_resident *);
FUNCTION(hsad_resident_stop, hsad_resident *);
FUNCTION(hsad_resident_abort, hsad_resident *);
FUNCTION(hsad_resident_destroy, hsad_resident *);

// However the structs grow, the sizes of the first release stay acceptable.
int main(void) {
  set_up();
  hsad_grid grid = {.struct_size = 128, .dimensions = 1, .items = {1}, .group_size = {1}};
  hsad_conv2d_shape shape = {
      .struct_size = 120, .input = {1, 1, 1, 1}, .filter = {1, 1, 1, 1}, .stride = {1, 1}, .dilation = {1, 1}};
  hsad_stream *other;
  OK(hsad_gpu_get_info(gpu, &(hsad_gpu_info){.struct_size = 80}));
  OK(hsad_kernel_get_info(kernel("nothing"), &(hsad_kernel_info){.struct_size = 64}));
  OK(hsad_stream_create(gpu, &(hsad_stream_options){.struct_size = 72}, &other));
  OK(hsad_launch(other, kernel("nothing"), &grid, NULL, 0, NULL));
  OK(hsad_conv2d_output_shape(&shape, (size_t[4]){0}));
  OK(hsad_stream_destroy(other));
  return 0;
}
