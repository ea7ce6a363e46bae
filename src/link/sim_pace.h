// SPDX-License-Identifier: Apache-2.0
// What the models of links and memories share: a limit on bandwidth, stalls at random, and when to
// give up on a silent kernel.
#pragma once

#include "base/random.h"

#include <stdbool.h>

// After so many cycles in which nothing moved, a simulation takes the kernel for hung and skips to
// the timeout, which could be hours of wall time away. The engine's longest silence is a quarter.
#define GM_SIM_SILENT_CYCLES (1U << 23)

// Lets beats through at a given rate, and never more than one a cycle.
typedef struct gm_sim_pace {
    double beats_a_cycle, saved;
} gm_sim_pace;

// Call once a cycle. Says whether a beat that wants to move may.
static inline bool gm_sim_pace_grants(gm_sim_pace *pace, bool wanted) {
    if (pace->saved < 1)
        pace->saved += pace->beats_a_cycle;
    if (!wanted || pace->saved < 1)
        return false;
    pace->saved -= 1;
    return true;
}

// Whether a channel pauses in this cycle; never with a seed of 0. Stalls come in stretches, long
// enough to fill and to empty queues.
static inline bool gm_sim_stalls(unsigned seed, unsigned channel, uint64_t cycle) {
    if (!seed)
        return false;
    uint64_t base = (uint64_t)seed << 32 ^ (uint64_t)channel << 28;
    uint64_t moment = base ^ cycle, stretch = ~base ^ cycle >> 8;
    uint64_t sixteenths = gm_random_next(&stretch) % 32;
    return sixteenths <= 16 && gm_random_next(&moment) % 16 < sixteenths;
}
