// SPDX-License-Identifier: Apache-2.0
// A user's own offset and scale: no value, one value, or one a column.
#pragma once

#include "gatemill.h"

gm_status gm_scaling_check(const char *name, const double *values, size_t count, size_t columns);

static inline double gm_scaling_at(const double *values, size_t count, size_t column,
                                   double absent) {
    return count ? values[count == 1 ? 0 : column] : absent;
}

// Turns the user's offset and scale into the pair that does theirs and then the model's own.
gm_status gm_scaling_compose(double own_offset, double own_scale, size_t column, double *offset,
                             double *scale);
