// SPDX-License-Identifier: Apache-2.0
#include "model/scaling.h"

#include "base/status.h"

#include <math.h>

gm_status gm_scaling_check(const char *name, const double *values, size_t count, size_t columns) {
    if (count && !values)
        return GM_FAIL(GM_ERROR_USAGE, "the %s has a count but no values", name);
    if (count > 1 && count != columns)
        return GM_FAIL(GM_ERROR_INPUT,
                       "the %s has %zu values, but the model takes %zu columns; give one value, or "
                       "one a column",
                       name, count, columns);
    for (size_t column = 0; column < count; column++)
        if (!isfinite(values[column]))
            return GM_FAIL(GM_ERROR_USAGE, "the %s of column %zu is not a finite number", name,
                           column + 1);
    return GM_OK;
}

gm_status gm_scaling_compose(double own_offset, double own_scale, size_t column, double *offset,
                             double *scale) {
    if (*scale == 0)
        return GM_FAIL(GM_ERROR_USAGE, "the scale of column %zu is 0; give a constant column 1",
                       column + 1);
    *offset += own_offset / *scale;
    *scale *= own_scale;
    if (!isfinite(*offset) || !isnormal(*scale))
        return GM_FAIL(GM_ERROR_INPUT,
                       "the offset and scale of column %zu leave the range of float64; scale the "
                       "data itself",
                       column + 1);
    return GM_OK;
}
