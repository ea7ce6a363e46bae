// SPDX-License-Identifier: Apache-2.0
// Writes 1 at `index`. It never ends for -1, and aborts for -2.
#include <stdlib.h>

void faults(volatile int *out, int index) {
    if (index == -1)
        for (;;)
            *out = 0;
    if (index == -2)
        abort();
    out[index] = 1;
}
