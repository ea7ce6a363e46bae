// SPDX-License-Identifier: Apache-2.0
// Reads a user's kernel, and builds it for the simulator: RTL with Verilator, and HLS C natively.
// Both kinds, streams and buffers, come this way. No shell is involved, and no source tree.
#pragma once

#include "base/folder.h"
#include "sim/own_kernel.h"

#include <limits.h>

#define GM_MAX_KERNEL_PORTS 2048
#define GM_PORT_TEXT_BYTES 128

// A port of the top module, or a parameter of the function.
typedef struct gm_kernel_port {
    char name[GM_PORT_TEXT_BYTES];
    bool is_input;                       // RTL
    unsigned bits;                       // RTL
    bool is_pointer;                     // C; also an array
    char type[GM_PORT_TEXT_BYTES];       // C: without the * or the dimensions
    char dimensions[GM_PORT_TEXT_BYTES]; // C: as "[4][8]", or ""
    char bundle[GM_PORT_TEXT_BYTES];     // C: of its m_axi pragma, or ""
} gm_kernel_port;

typedef struct gm_kernel_source {
    char folder[PATH_MAX]; // that holds the sources
    gm_names files;        // there, in the order for a compiler; without what they include
    bool is_rtl, is_cpp;
    // RTL with s_axi_control, or C with an m_axi pragma or anything but two pointers.
    bool is_buffer_kernel;
    char name[GM_PORT_TEXT_BYTES]; // of the top module or the function
    size_t port_count;
    gm_kernel_port ports[GM_MAX_KERNEL_PORTS];
    char scratch[PATH_MAX]; // for the build
} gm_kernel_source;

// `path` is a .v, .sv, .c or .cpp file, or a folder with such files in rtl/, in hls/ or in itself.
// A folder's host program and test benches are left out. A Verilog file's other modules are found
// beside it, by their names. Free the source even on failure.
gm_status gm_kernel_source_read(const char *path, gm_kernel_source **source);
void gm_kernel_source_free(gm_kernel_source *source);

// The port's place, whatever its case, or port_count.
size_t gm_kernel_port_find(const gm_kernel_source *source, const char *name);

// Gives a gm_rtl_kernel or a gm_native_kernel, which stays loaded. What has been built before comes
// from $XDG_CACHE_HOME/gatemill or ~/.cache/gatemill.
gm_status gm_kernel_build(const gm_kernel_source *source, const void **table);
