// SPDX-License-Identifier: Apache-2.0
#include "cpu/isa.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>
#if defined(__arm__)
#include <sys/auxv.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

const char *gm_isa_name(gm_isa isa) {
#define NAME(isa, ...) #isa,
    static const char *const names[] = {GM_ISAS(NAME, )};
#undef NAME
    return names[isa];
}

#if defined(__x86_64__)
// Not every compiler's __builtin_cpu_supports knows it, and asking is slow in a virtual machine.
static bool has_avx_vnni(void) {
    static atomic_int known = -1;
    unsigned eax = 0, other = 0;
    if (known < 0)
        known = __get_cpuid_count(7, 1, &eax, &other, &other, &other) && (eax & bit_AVXVNNI);
    return known;
}
#endif

bool gm_isa_is_supported(gm_isa isa) {
#if defined(__x86_64__)
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi2");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return isa == GM_ISA_portable || (isa == GM_ISA_avx2 && avx2) ||
           (isa == GM_ISA_avx2vnni && avx2 && has_avx_vnni()) || (isa == GM_ISA_avx512 && avx512) ||
           (isa == GM_ISA_avx512vnni && avx512 && __builtin_cpu_supports("avx512vnni"));
#elif defined(__arm__)
    return isa == GM_ISA_portable || (getauxval(AT_HWCAP) & HWCAP_ARM_NEON);
#else
    return isa < GM_ISA_COUNT;
#endif
}

gm_isa gm_isa_best(void) {
    const char *limit = getenv("GATEMILL_ISA");
    gm_isa best = GM_ISA_portable;
    for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa++) {
        if (gm_isa_is_supported(isa))
            best = isa;
        if (limit && strcasecmp(limit, gm_isa_name(isa)) == 0)
            break;
    }
    return best;
}
