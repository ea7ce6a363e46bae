// SPDX-License-Identifier: Apache-2.0
// What a folder from `gatemill project` or `gatemill hdl` holds.
#pragma once

#include "base/folder.h"
#include "board/target.h"

#include <limits.h>
#include <time.h>

#define GM_MODULE_BYTES 256

typedef enum gm_design_language {
    GM_DESIGN_VERILOG,
    GM_DESIGN_VHDL,
    GM_DESIGN_C,
} gm_design_language;

typedef struct gm_design {
    const gm_chip *chip;
    const gm_flow *flow; // NULL for a model's own circuit
    unsigned units;
    gm_design_language language;
    char kernel[GM_MODULE_BYTES], shell[GM_MODULE_BYTES]; // modules; the shell may be ""
    char source_folder[PATH_MAX];
    gm_names sources; // plain names, which a script can hold; release with gm_names_free
    time_t changed;
} gm_design;

// `board` may be NULL.
gm_status gm_design_read(const char *folder, const char *board, gm_design *design);
