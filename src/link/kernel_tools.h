// SPDX-License-Identifier: Apache-2.0
// What reading and building a kernel share. In the scratch folder, src is a link to the sources, so
// that no tool sees the user's path.
#pragma once

#include "base/tool.h"
#include "link/kernel_build.h"

#define GM_MOST_SOURCE_BYTES ((size_t)256 << 20)

extern const gm_tool gm_verilator;
const gm_tool *gm_kernel_compiler(const gm_kernel_source *source);

// As gm_tool_run in the scratch folder, with the user's paths in the message.
gm_status gm_kernel_run(const gm_kernel_source *source, const gm_tool *tool, const char *output,
                        const char *const *arguments);
gm_status gm_kernel_read_scratch(const gm_kernel_source *source, const char *name, char **text);
gm_status gm_kernel_write_scratch(const gm_kernel_source *source, const char *name,
                                  gm_file_writer *writer, const void *context);

// Preprocesses the files, as one, to kernel.i, and finds the kernel's function and its parameters.
gm_status gm_kernel_read_function(gm_kernel_source *source);
