// SPDX-License-Identifier: Apache-2.0
#pragma once

#include "link/carrier.h"
#include "runtime/engine.h"

// Carries bytes through the loopback of the engine's first unit, in turn with its sessions.
gm_status gm_loopback_open(gm_engine *engine, gm_carrier **carrier);
