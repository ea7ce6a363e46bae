// SPDX-License-Identifier: Apache-2.0
// A simulated Alveo card behind XRT's calls.
#pragma once

#include "board/board.h"
#include "link/xrt.h"
#include "sim/stream_kernel.h"

// Unit N is the instance gatemill_N+1, and its bank is number N.
extern const gm_xrt_calls gm_sim_xrt_calls;

// A device for those calls, with `kernel` in each unit, and what its xclbin would hold.
gm_status gm_sim_alveo_create(const gm_board *board, const gm_stream_kernel *kernel, unsigned units,
                              unsigned stall_seed, void **device, gm_xclbin *xclbin);
