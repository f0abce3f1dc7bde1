// Every operator, as one code object for each target. `cargo xtask kernels` compiles it.
#include "conv2d.h"
#include "elementwise.h"
#include "sgemm.h"
