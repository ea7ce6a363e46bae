// SPDX-License-Identifier: Apache-2.0
// The instruction sets that the sources in simd/ are built for, once each.
#pragma once

#include <stdbool.h>

// From the slowest to the fastest; cmake/Simd.cmake has the same names, with their flags.
#if defined(__x86_64__)
#define GM_ISAS(X, ...)                                                                            \
    X(portable, __VA_ARGS__)                                                                       \
    X(avx2, __VA_ARGS__) X(avx2vnni, __VA_ARGS__) X(avx512, __VA_ARGS__) X(avx512vnni, __VA_ARGS__)
#elif defined(__aarch64__) || defined(__arm__)
#define GM_ISAS(X, ...) X(portable, __VA_ARGS__) X(neon, __VA_ARGS__)
#else
#define GM_ISAS(X, ...) X(portable, __VA_ARGS__)
#endif

#define GM_ISA_ENUMERATOR(isa, ...) GM_ISA_##isa,
typedef enum gm_isa {
    GM_ISAS(GM_ISA_ENUMERATOR, ) GM_ISA_COUNT
} gm_isa;

const char *gm_isa_name(gm_isa isa);
bool gm_isa_is_supported(gm_isa isa);
// The fastest that this processor has, and no faster than the one that $GATEMILL_ISA names.
gm_isa gm_isa_best(void);

// In simd/: this build's own name for a symbol, such as name_avx2.
#define GM_ISA_SYMBOL(name) GM_ISA_JOIN(name, GM_ISA)
#define GM_ISA_JOIN(name, isa) GM_ISA_PASTE(name, isa)
#define GM_ISA_PASTE(name, isa) name##_##isa

// Elsewhere: declares every build of `name`, a function or a constant of this type, and lists their
// addresses for an array that a gm_isa indexes.
#define GM_ISA_DECLARE_ONE(isa, type, name) extern type name##_##isa;
#define GM_ISA_DECLARE(type, name) GM_ISAS(GM_ISA_DECLARE_ONE, type, name)
#define GM_ISA_ADDRESS(isa, name) &name##_##isa,
#define GM_ISA_ADDRESSES(name) GM_ISAS(GM_ISA_ADDRESS, name)
