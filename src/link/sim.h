// SPDX-License-Identifier: Apache-2.0
// The simulated link of each shell. Besides its own options, each takes stall=SEED, which makes its
// link or memory pause at random.
#pragma once

#include "board/board.h"
#include "link/link.h"
#include "sim/stream_kernel.h"

// The board's engine, or the user's kernel in its place.
gm_status gm_sim_kernel_of(const gm_board *board, const gm_stream_kernel **kernel);

typedef gm_status gm_sim_opener(const gm_board *board, const gm_uri *uri, gm_link **link);

gm_sim_opener gm_sim_fifo_open, gm_sim_dma_axi_open, gm_sim_dma_avalon_open, gm_sim_uart_open;
