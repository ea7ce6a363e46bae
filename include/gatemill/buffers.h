// SPDX-License-Identifier: Apache-2.0
// Part of gatemill.h; include that. Kernels of your own: starting one, and calling one that is
// memory-mapped, in any xclbin (xrt:FILE) or in simulation (sim:BOARD?kernel=PATH).
//
// Threads: all of these may be called from any thread. A kernel runs one call at a time.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// ---- Starting a kernel --------------------------------------------------------------------------

typedef struct gm_starter_options {
    const char *style;    // "stream" (also NULL) or "buffers"
    const char *language; // "verilog" (also NULL) or "c"
} gm_starter_options;

// Writes a working kernel, host programs and a Makefile: whole or not at all, and never over a file
// that has been edited. The kernel takes the folder's name, which must suit Verilog and C.
GM_API gm_status gm_starter_write(const char *folder, const gm_starter_options *options);

// ---- What a device holds ------------------------------------------------------------------------

// As gm_device_open with ?kernel=own: a board is taken to hold a kernel of your own, and is sent
// nothing of the engine's protocol.
GM_API gm_status gm_device_open_own(const char *uri, gm_device **device);

// All that these point to lives until the device is closed.

typedef struct gm_bank_info {
    const char *name; // such as "HBM[0]"
    uint64_t bytes;
} gm_bank_info;

typedef struct gm_argument_info {
    const char *name;
    const char *declared; // its type, as the kernel spells it
    bool is_buffer;
    bool has_type; // false where `declared` is no gm_type, as for void* or a struct
    gm_type type;  // of the scalar, or of the buffer's elements
    size_t bytes;  // of a scalar
    size_t bank_count;
    const char *const *banks; // that a buffer may be in
} gm_argument_info;

// A kernel that was linked several times has an entry for each of its compute units.
typedef struct gm_kernel_info {
    const char *name; // such as "vadd"
    const char *unit; // such as "vadd_1"
    size_t argument_count;
    const gm_argument_info *arguments;
} gm_kernel_info;

// Each fills at most `capacity` entries, and returns how many there are: 0 on a device that has no
// buffer kernel.
GM_API size_t gm_bank_list(const gm_device *device, gm_bank_info *banks, size_t capacity);
GM_API size_t gm_kernel_list(const gm_device *device, gm_kernel_info *kernels, size_t capacity);

// ---- Buffers ------------------------------------------------------------------------------------

// An array with one copy on the host and one on the device. Only a sync moves data between them.
typedef struct gm_array gm_array;

// Both copies start as zeros. `bank` is a bank's name. With NULL, the array goes to the bank that
// its first call needs, and moves if a later one needs another.
GM_API gm_status gm_array_allocate(gm_device *device, gm_type type, size_t count, const char *bank,
                                   gm_array **array);
// Arrays and kernels must be freed before their device is closed. One that a running call uses is
// kept until that call ends.
GM_API void gm_array_free(gm_array *array);

// The host's copy. It starts on a page, and never moves.
GM_API void *gm_array_data(const gm_array *array);
// NULL until it has one.
GM_API const char *gm_array_bank(const gm_array *array);

#define GM_TO_THE_END SIZE_MAX
// Copy `count` elements from element `first` on.
GM_API gm_status gm_array_sync_to_device(gm_array *array, size_t first, size_t count);
GM_API gm_status gm_array_sync_from_device(gm_array *array, size_t first, size_t count);

// ---- Calls --------------------------------------------------------------------------------------

// One open copy of a kernel.
typedef struct gm_compute_unit gm_compute_unit;

typedef enum gm_argument_kind {
    GM_ARGUMENT_ARRAY,
    GM_ARGUMENT_SIGNED,
    GM_ARGUMENT_UNSIGNED,
    GM_ARGUMENT_REAL,
    GM_ARGUMENT_BYTES, // for a scalar of any type, such as a struct
} gm_argument_kind;

// A number is converted to the argument's type, and refused if it does not fit.
typedef struct gm_argument {
    gm_argument_kind kind;
    gm_array *array;
    int64_t signed_value;
    uint64_t unsigned_value; // also how many `bytes` there are
    double real_value;
    const void *bytes;
} gm_argument;

static inline gm_argument gm_pass_array(gm_array *array) {
    gm_argument argument = {GM_ARGUMENT_ARRAY, array, 0, 0, 0, NULL};
    return argument;
}

static inline gm_argument gm_pass_signed(int64_t value) {
    gm_argument argument = {GM_ARGUMENT_SIGNED, NULL, value, 0, 0, NULL};
    return argument;
}

static inline gm_argument gm_pass_unsigned(uint64_t value) {
    gm_argument argument = {GM_ARGUMENT_UNSIGNED, NULL, 0, value, 0, NULL};
    return argument;
}

static inline gm_argument gm_pass_real(double value) {
    gm_argument argument = {GM_ARGUMENT_REAL, NULL, 0, 0, value, NULL};
    return argument;
}

static inline gm_argument gm_pass_bytes(const void *bytes, size_t size) {
    gm_argument argument = {GM_ARGUMENT_BYTES, NULL, 0, size, 0, bytes};
    return argument;
}

typedef struct gm_call_report {
    // Of both times: "measured", "simulated", or "modelled" where C ran natively in simulation.
    const char *source;
    double seconds;  // from the start to the end of the wait, the launch included
    uint64_t cycles; // of simulated RTL; otherwise 0
    double clock_mhz;
} gm_call_report;

// `name` is a unit's, or a kernel's, which takes its first unit that is not open. NULL will do
// where the device has only one kernel.
GM_API gm_status gm_kernel_open(gm_device *device, const char *name, gm_compute_unit **kernel);
GM_API void gm_kernel_close(gm_compute_unit *kernel);
GM_API void gm_kernel_describe(const gm_compute_unit *kernel, gm_kernel_info *info);

// Checks the arguments' count, types and banks, starts the kernel and returns at once.
GM_API gm_status gm_kernel_start(gm_compute_unit *kernel, const gm_argument *arguments,
                                 size_t count);
// The timeout is in seconds (simulated, on sim), and 0 is 10. After GM_ERROR_TIMEOUT the call is
// still running, and may be waited for again.
GM_API gm_status gm_kernel_wait(gm_compute_unit *kernel, double timeout);
// Both of those.
GM_API gm_status gm_kernel_call(gm_compute_unit *kernel, const gm_argument *arguments, size_t count,
                                double timeout);
// Describes the last call that succeeded.
GM_API void gm_kernel_report(gm_compute_unit *kernel, gm_call_report *report);

#ifdef __cplusplus
}
#endif
