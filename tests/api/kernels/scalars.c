// SPDX-License-Identifier: Apache-2.0
// Gives its scalars back, and then how often it has been called.
#include <stdint.h>

typedef struct triple {
    int32_t values[3];
} triple;

void scalars(double out[7], int8_t tiny, uint16_t small, int64_t large, float single, double twice,
             triple parts) {
    static int calls;
    out[0] = tiny;
    out[1] = small;
    out[2] = (double)large;
    out[3] = single;
    out[4] = twice;
    out[5] = parts.values[2];
    out[6] = ++calls;
}
