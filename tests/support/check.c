// SPDX-License-Identifier: Apache-2.0
#include "support/check.h"

#include "base/memory.h"
#include "base/random.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

void stop_test(const char *call, const char *file, int line) {
    print_error("%s: %s\n", call, gm_last_error());
    _fail(file, line);
    abort();
}

void assert_contains(const char *text, const char *words) {
    if (!text || !strstr(text, words))
        fail_msg("\"%s\" does not say \"%s\"", text ? text : "(nothing)", words);
}

void *must_alloc(size_t count, size_t size) {
    void *memory = gm_alloc(count, size);
    if (!memory)
        stop_test("gm_alloc", __FILE__, __LINE__);
    return memory;
}

uint64_t random_bits(void) {
    static bool seeded;
    static uint64_t state;
    if (!seeded) {
        const char *seed = getenv("GATEMILL_SEED");
        state = seed ? strtoull(seed, NULL, 10) : 1;
        seeded = true;
        print_message("GATEMILL_SEED=%" PRIu64 "\n", state);
    }
    return gm_random_next(&state);
}

int64_t random_between(int64_t low, int64_t high) {
    return low + (int64_t)(random_bits() % (uint64_t)(high - low + 1));
}

double random_uniform(double low, double high) {
    return low + (high - low) * ldexp((double)(random_bits() >> 11), -53);
}

double random_normal(void) {
    double radius = sqrt(-2 * log(1 - random_uniform(0, 1)));
    return radius * cos(random_uniform(0, 2 * M_PI));
}
