// SPDX-License-Identifier: Apache-2.0
// The Mersenne Twister MT19937, seeded and read as NumPy's RandomState does, so that a seed means
// here what it means to scikit-learn.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    GM_TWISTER_WORDS = 624,
    GM_TWISTER_LAG = 397,
};

typedef struct gm_twister {
    uint32_t words[GM_TWISTER_WORDS];
    size_t next;
} gm_twister;

static inline void gm_twister_seed(gm_twister *random, uint32_t seed) {
    for (uint32_t index = 0; index < GM_TWISTER_WORDS; index++) {
        random->words[index] = seed;
        seed = 1812433253U * (seed ^ seed >> 30) + index + 1;
    }
    random->next = 0;
}

static inline uint32_t gm_twister_bits(gm_twister *random) {
    uint32_t *words = random->words;
    size_t at = random->next;
    random->next = (at + 1) % GM_TWISTER_WORDS;
    uint32_t joined = (words[at] & 0x80000000U) | (words[random->next] & 0x7fffffffU);
    uint32_t bits = words[(at + GM_TWISTER_LAG) % GM_TWISTER_WORDS] ^ joined >> 1;
    words[at] = bits ^= joined & 1 ? 0x9908b0dfU : 0;
    bits ^= bits >> 11;
    bits ^= bits << 7 & 0x9d2c5680U;
    bits ^= bits << 15 & 0xefc60000U;
    return bits ^ bits >> 18;
}

// From 0 to below 1.
static inline double gm_twister_uniform(gm_twister *random) {
    double high = gm_twister_bits(random) >> 5;
    return (high * 0x1p26 + (gm_twister_bits(random) >> 6)) * 0x1p-53;
}
