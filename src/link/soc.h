// SPDX-License-Identifier: Apache-2.0
// The soc link, on Linux or on a model of it.
#pragma once

#include "link/soc_system.h"

// `uio` is as in gm_soc_shell_find, and a NULL `buffer` is the default one. The link takes over the
// system, also where this fails.
gm_status gm_soc_open(gm_soc_system *system, const char *uio, const char *buffer, gm_link **link);
size_t gm_soc_list(gm_soc_system *system, gm_device_info *devices, size_t capacity);
