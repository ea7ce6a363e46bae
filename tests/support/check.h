// SPDX-License-Identifier: Apache-2.0
// cmocka, and the seeded numbers that every test draws from.
#pragma once

#include "gatemill.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != GM_OK)                                                                       \
            stop_test(#call, __FILE__, __LINE__);                                                  \
    } while (0)

#define assert_fails(call, status, words)                                                          \
    do {                                                                                           \
        assert_int_equal((call), (status));                                                        \
        assert_contains(gm_last_error(), (words));                                                 \
    } while (0)

_Noreturn void stop_test(const char *call, const char *file, int line);
void assert_contains(const char *text, const char *words);

// Zeroed memory, or a failed test. Release with free.
void *must_alloc(size_t count, size_t size) __attribute__((returns_nonnull));

// The seed is $GATEMILL_SEED or 1, and is printed at the first draw.
uint64_t random_bits(void);
int64_t random_between(int64_t low, int64_t high); // both included
double random_uniform(double low, double high);
double random_normal(void);
