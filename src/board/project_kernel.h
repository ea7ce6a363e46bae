// SPDX-License-Identifier: Apache-2.0
// The part of a project that holds a user's stream kernel.
#pragma once

#include "board/target.h"
#include "board/template.h"

// Adds the kernel's files, and gm_own_kernel, which joins it to the adapter.
gm_status gm_project_add_kernel(gm_folder *folder, const char *path, const gm_chip *chip,
                                const gm_flow *flow, const gm_variables *variables,
                                gm_project_info *info);
