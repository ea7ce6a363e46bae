// SPDX-License-Identifier: Apache-2.0
// Which rows count as near ties, from the errors that were measured.
#pragma once

#include "quantise/measure.h"

// The most rows that may be redone to keep the others within the tolerance.
#define GM_MOST_REDO_SHARE 0.2

typedef struct gm_tie_gaps {
    double labels; // a smaller gap may hide another label
    double values; // a smaller gap may hide probabilities beyond the tolerance; at least `labels`
    // The deviation that an unflagged row could have where the model's ending is steepest.
    double exposure;
} gm_tie_gaps;

gm_tie_gaps gm_choose_tie_gaps(const gm_calibration *calibration, const gm_row_error *errors,
                               uint32_t bits, double tolerance);
