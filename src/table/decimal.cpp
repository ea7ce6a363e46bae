// SPDX-License-Identifier: Apache-2.0
// Glue to two header-only libraries. Nothing here needs the C++ run-time library.
#include "table/decimal.h"

#include <dragonbox/dragonbox.h>
#include <fast_float/fast_float.h>

const char *gm_decimal_parse(const char *text, const char *end, char mark, double *value) {
    fast_float::parse_options options{fast_float::chars_format::general, mark};
    auto result = fast_float::from_chars_advanced(text, end, *value, options);
    return result.ec == std::errc::invalid_argument ? nullptr : result.ptr;
}

double gm_decimal_to_double(gm_decimal decimal) {
    auto binary = fast_float::compute_float<fast_float::binary_format<double>>(decimal.exponent,
                                                                               decimal.digits);
    double value = -1;
    if (binary.power2 >= 0)
        fast_float::to_float(false, binary, value);
    return value;
}

template <typename Float> static gm_decimal shortest(Float value) {
    auto decimal = jkj::dragonbox::to_decimal(value, jkj::dragonbox::policy::sign::ignore);
    return {decimal.significand, decimal.exponent};
}

gm_decimal gm_decimal_of_float(float value) {
    return shortest(value);
}

gm_decimal gm_decimal_of_double(double value) {
    return shortest(value);
}
