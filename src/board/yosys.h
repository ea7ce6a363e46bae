// SPDX-License-Identifier: Apache-2.0
// A design's size by Yosys.
#pragma once

#include "board/design.h"

// Sets `used`, `in_shell` and `as_memory` of each resource, for all the design's units.
gm_status gm_yosys_count(const gm_design *design, gm_usage usage[GM_RESOURCE_COUNT]);
