// SPDX-License-Identifier: Apache-2.0
// Other programs, run in a scratch folder.
#pragma once

#include "gatemill.h"

typedef struct gm_tool {
    const char *variable; // of the environment, which names the program where it is set
    const char *names[2]; // otherwise looked for on the PATH, in this order
    const char *remedy;   // for when none is found
} gm_tool;

// Makes an empty folder under $TMPDIR. `path` holds PATH_MAX bytes. End with gm_folder_remove.
gm_status gm_scratch_create(char *path);

// Runs the tool in `folder` and waits for it. Its standard output goes to the file `output` there.
// `arguments` ends in NULL. If it fails, the message has the tool's own error.
gm_status gm_tool_run(const gm_tool *tool, const char *folder, const char *output,
                      const char *const *arguments);
