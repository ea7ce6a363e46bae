// SPDX-License-Identifier: Apache-2.0
// The link to rtl/shell/gm_vitis_shell.sv, over XRT's calls or the simulator's stand-ins for them.
#pragma once

#include "link/xclbin.h"

// The values of XRT's xclBOSyncDirection and ert_cmd_state.
enum {
    GM_XRT_TO_DEVICE = 0,
    GM_XRT_FROM_DEVICE = 1,
    GM_XRT_COMPLETED = 4,
    GM_XRT_ERROR = 5,
    GM_XRT_TIMEOUT = 8,
};

// For messages. Newer releases have only the first name, and older ones only the second.
#define GM_XRT_TOOL(verb) "`xrt-smi " verb "` or `xbutil " verb "`"

// The kernel's arguments, in order.
enum {
    GM_XRT_JOB,
    GM_XRT_LIST_BYTES,
    GM_XRT_WATCHDOG,
    GM_XRT_RESET,
    GM_XRT_ARGUMENTS
};
extern const uint32_t gm_xrt_argument_offsets[GM_XRT_ARGUMENTS];

// Each call's result, name here, name in XRT and parameters. Handles are NULL on failure.
#define GM_XRT_CALLS(X)                                                                            \
    X(int, close_device, xrtDeviceClose, (void *device))                                           \
    X(void *, open_kernel, xrtPLKernelOpenExclusive,                                               \
      (void *device, const uint8_t *uuid, const char *name))                                       \
    X(int, close_kernel, xrtKernelClose, (void *kernel))                                           \
    X(int, argument_bank, xrtKernelArgGroupId, (void *kernel, int argument))                       \
    X(uint32_t, argument_offset, xrtKernelArgOffset, (void *kernel, int argument))                 \
    X(void *, allocate, xrtBOAlloc, (void *device, size_t size, uint64_t flags, uint32_t bank))    \
    X(void *, adopt, xrtBOAllocUserPtr,                                                            \
      (void *device, void *memory, size_t size, uint64_t flags, uint32_t bank))                    \
    X(int, release, xrtBOFree, (void *object))                                                     \
    X(void *, map, xrtBOMap, (void *object))                                                       \
    X(uint64_t, address, xrtBOAddress, (void *object))                                             \
    X(int, sync, xrtBOSync, (void *object, int direction, size_t size, size_t offset))             \
    X(void *, open_run, xrtRunOpen, (void *kernel))                                                \
    X(int, close_run, xrtRunClose, (void *run))                                                    \
    X(int, set_argument, xrtRunSetArg, (void *run, int argument, ...))                             \
    X(int, start, xrtRunStart, (void *run))                                                        \
    X(int, wait, xrtRunWaitFor, (void *run, unsigned milliseconds))

typedef struct gm_xrt_calls {
#define GM_XRT_MEMBER(result, name, symbol, parameters) result(*name) parameters; // NOLINT
    GM_XRT_CALLS(GM_XRT_MEMBER)
#undef GM_XRT_MEMBER
    int (*set_scalar)(void *run, int argument, const void *value, size_t size);
    uint64_t (*cycles)(void *run); // of its last call; only where RTL is simulated
    double (*now)(void *device);
    const char *(*why)(void *device); // the last call failed
} gm_xrt_calls;

// Takes over `device`, which has the xclbin loaded, even on failure. The caller names the link.
gm_status gm_xrt_attach(const gm_xrt_calls *calls, void *device, const gm_xclbin *xclbin,
                        unsigned clock_khz, gm_link **link);
