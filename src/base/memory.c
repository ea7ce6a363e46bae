// SPDX-License-Identifier: Apache-2.0
#include "base/memory.h"

#include <string.h>

void *gm_alloc(size_t count, size_t size) {
    size_t bytes = 0;
    void *memory = NULL;
    if (__builtin_mul_overflow(count, size, &bytes) ||
        posix_memalign(&memory, GM_CACHE_LINE, bytes ? bytes : 1) != 0)
        return NULL;
    return memset(memory, 0, bytes);
}
