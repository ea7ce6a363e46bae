// SPDX-License-Identifier: Apache-2.0
// What the module of a user's kernel exports, once src/link/kernel_build.c has built it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define GM_OWN_KERNEL_SYMBOL "gm_own_kernel_1"

typedef struct gm_rtl_kernel {
    void *(*create)(void); // as in gm_stream_kernel
    // Where a port's value is, counted as gm_kernel_source lists them: (bits + 7) / 8 bytes, the
    // lowest first. Zero an input before its first use, and keep the bits above its width clear.
    void *(*port)(void *instance, size_t index);
    // Lets the logic follow its inputs. NULL, or why the design stopped, as at a $fatal or $finish.
    const char *(*settle)(void *instance);
    void (*destroy)(void *instance);
} gm_rtl_kernel;

typedef struct gm_native_parameter {
    const char *type; // of the value or the elements: as "uint32_t" for a number, else as declared
    size_t bytes;     // of the value, of what it points to, or of a whole array of a stated size
} gm_native_parameter;

typedef struct gm_native_kernel {
    const gm_native_parameter *parameters;
    // Takes each pointer itself, and the address of each other value.
    void (*call)(void *const *values);
} gm_native_kernel;
