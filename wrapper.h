/* The input of `cargo xtask bindings`, which writes crates/hsa-sys/src/generated. */

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>

/* The structures behind queues and signals, which the runtime shares with the GPU. */
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
