// SPDX-License-Identifier: Apache-2.0
#include "base/status.h"
#include "link/sim.h"

gm_status gm_sim_fifo_open(const gm_board *board, const gm_uri *uri, gm_link **link) {
    (void)uri, (void)link;
    return GM_FAIL(GM_ERROR_DEVICE, "%s has no simulator yet", board->name);
}
