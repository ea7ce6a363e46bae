// SPDX-License-Identifier: Apache-2.0
// What simulated Alveo cards share: the host's clock, and buffers that cross PCIe.
#pragma once

#include "link/sim_axi_bank.h"

// The first member of a card, and so XRT's device.
typedef struct gm_sim_host {
    const gm_board *board;
    double seconds;
    const char *why;
} gm_sim_host;

typedef struct gm_sim_object {
    gm_sim_region region; // the card's copy
    uint8_t *host_copy;
    gm_sim_host *host;
    gm_sim_memory *memory;
} gm_sim_object;

// Returns -1, as a failed call of XRT does.
int gm_sim_host_fail(gm_sim_host *host, const char *why);

// These are as in gm_xrt_calls.
double gm_sim_host_now(void *device);
const char *gm_sim_host_why(void *device);
void *gm_sim_object_map(void *object);
uint64_t gm_sim_object_address(void *object);
int gm_sim_object_sync(void *object, int direction, size_t size, size_t offset);
