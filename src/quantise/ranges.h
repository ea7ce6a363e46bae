// SPDX-License-Identifier: Apache-2.0
// From the spreads seen on a sample to the ranges that codes must cover on rows yet unseen.
#pragma once

#include "quantise/calibrate.h"

typedef struct gm_range {
    double low, high;
} gm_range;

typedef struct gm_headroom {
    double factor; // 1 is what was seen; 2 goes twice as far from the mean
    double floor;  // the share of its level reach that even a constant feature gets, times factor
    bool by_tails; // features with long tails get more
} gm_headroom;

// A feature's level reach is the span at which it would move the next layers as much as a typical
// feature of its tensor does. Codes that cover that much add no more error than the others'.
// `reaches` gets one a feature, and 0 for the last layer.
gm_status gm_find_level_reaches(const gm_calibration *calibration, double *reaches);

gm_range gm_widen_spread(const gm_spread *spread, double level_reach, const gm_headroom *headroom);

// The lowest and highest that the function gives on the range, as far as its ends and 0 show.
gm_range gm_function_range(const gm_function *function, gm_range range);

// Marks the share of the sample's rows that lies farthest out, by the inputs' level reaches.
// `wild` tells whether the farthest is so far beyond the unmarked that leaving them out would help.
gm_status gm_mark_outlying_rows(const gm_calibration *calibration, const double *reaches,
                                double share, uint8_t *marks, bool *wild);
