// SPDX-License-Identifier: Apache-2.0
// What each board's FPGA holds, and the ways of building a design for it.
#pragma once

#include "gatemill.h"

// A kind of cell in Yosys's netlists, and what each one takes.
typedef struct gm_cell {
    const char *pattern; // for fnmatch; the first that matches counts
    gm_resource resource;
    double weight;
    bool is_memory; // LUTs that store
} gm_cell;

typedef struct gm_family {
    const char *name;
    const char *synthesis; // the Yosys command
    const gm_cell *cells;  // ends in a NULL pattern
    const char *units[GM_RESOURCE_COUNT];
    bool has_dsp48e2;
} gm_family;

typedef struct gm_chip {
    const char *board, *title, *part;
    const gm_family *family;
    double capacity[GM_RESOURCE_COUNT];
    const char *platform; // Vitis's
} gm_chip;

typedef struct gm_flow {
    const char *board, *link, *device;
    const char *shell;
    const char *templates[3]; // folders of boards/
    // An allowance, not a measurement, for the vendor's cores or platform.
    double reserved[GM_RESOURCE_COUNT];
} gm_flow;

gm_status gm_chip_find(const char *board, const gm_chip **chip);
// The smallest board of a family, or NULL.
const gm_chip *gm_chip_of_family(const char *family);
// A NULL link is the board's first.
gm_status gm_flow_find(const char *board, const char *link, const gm_flow **flow);
