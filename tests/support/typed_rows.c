// SPDX-License-Identifier: Apache-2.0
#include "support/typed_rows.h"

#include "base/rows.h"
#include "support/check.h"

#include <math.h>
#include <string.h>

static double nearest_integer(double value, size_t bytes, bool is_signed) {
    double end = ldexp(1, 8 * (int)bytes - is_signed);
    return fmin(fmax(nearbyint(value), is_signed ? -end : 0), floor(nextafter(end, 0)));
}

static void store_value(void *row, size_t column, gm_type type, double value) {
    switch (type) {
#define STORE(name, c_type)                                                                        \
    case name:                                                                                     \
        if (type != GM_FLOAT32 && type != GM_FLOAT64)                                              \
            value = nearest_integer(value, sizeof(c_type), (c_type)-1 < 1);                        \
        ((c_type *)row)[column] = (c_type)value;                                                   \
        break;
        GM_TYPES(STORE)
#undef STORE
    }
}

gm_rows make_typed_rows(const double *values, size_t count, size_t columns, gm_type type,
                        size_t gap) {
    size_t size = gm_type_size(type), stride = (columns + gap) * size;
    size_t bytes = count * stride - gap * size;
    char *data = memset(must_alloc(bytes, 1), 0xff, bytes);
    for (size_t row = 0; row < count; row++)
        for (size_t column = 0; column < columns; column++)
            store_value(data + row * stride, column, type, values[row * columns + column]);
    return (gm_rows){data, type, count, columns, stride};
}
