// SPDX-License-Identifier: Apache-2.0
// Seeded damage to files, for the readers' fuzz tests.
#pragma once

#include "base/file.h"

// $GATEMILL_FUZZ_ROUNDS, for a longer run, or else `usual`.
long fuzz_rounds(long usual);

// A copy of the same size with a few bytes changed. Free its data.
gm_bytes mutate(const gm_bytes *original);

// Loads the bytes as a model. It must be refused as bad input, or be described and run on `cpu`
// and, if compiled, on `emu`. Returns whether it loaded.
bool load_and_use(const gm_bytes *bytes);
