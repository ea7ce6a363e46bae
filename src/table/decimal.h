// SPDX-License-Identifier: Apache-2.0
// Floating-point numbers from and to text, exactly and in every locale.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Returns the end of the number that starts at `text`, or NULL. `mark` is its decimal mark.
const char *gm_decimal_parse(const char *text, const char *end, char mark, double *value);

// digits * 10^exponent
typedef struct gm_decimal {
    uint64_t digits;
    int exponent;
} gm_decimal;

// The nearest double, or -1 in the rare case that only gm_decimal_parse can tell.
double gm_decimal_to_double(gm_decimal decimal);

// The fewest digits that read back as the magnitude of this value, which is finite and not zero.
gm_decimal gm_decimal_of_float(float value);
gm_decimal gm_decimal_of_double(double value);

#ifdef __cplusplus
}
#endif
