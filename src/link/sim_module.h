// SPDX-License-Identifier: Apache-2.0
// Simulator modules are loaded on demand, so the runtime itself needs no C++ library.
#pragma once

#include "gatemill.h"

// Finds `symbol` in libgatemill-sim-NAME.so, in the library's own folder. It stays loaded.
gm_status gm_sim_module_load(const char *name, const char *symbol, const void **table);
