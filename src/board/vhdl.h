// SPDX-License-Identifier: Apache-2.0
#pragma once

#include "base/folder.h"

// Has GHDL synthesise the .vhd and .vhdl files among `names`, which are in folder/prefix, to the
// Verilog file `output` in `folder`. Their top entity is the one that no other uses.
gm_status gm_vhdl_translate(const char *folder, const char *prefix, const gm_names *names,
                            const char *output);

bool gm_is_vhdl(const char *name);
