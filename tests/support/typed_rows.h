// SPDX-License-Identifier: Apache-2.0
#pragma once

#include "gatemill.h"

// The values as rows of this type, with `gap` unused values between rows and none after the last.
// An integer type takes the nearest value that it has. Free the rows' data.
gm_rows make_typed_rows(const double *values, size_t count, size_t columns, gm_type type,
                        size_t gap);
