// SPDX-License-Identifier: Apache-2.0
// A user's stream kernel behind the RTL of gm_adapter, in the engine's place in a simulated shell.
#pragma once

#include "board/board.h"
#include "link/link.h"

// Replaces *board with a copy that holds the kernel, and serves one link. `announces` is the
// adapter's announces_i.
gm_status gm_sim_kernel_create(const char *path, bool announces, const gm_board **board);
void gm_sim_kernel_free(const gm_board *board);

// The link then frees the copy when it closes, and fails where the kernel stops, as at a $fatal.
void gm_sim_kernel_give(const gm_board *board, gm_link *link);
