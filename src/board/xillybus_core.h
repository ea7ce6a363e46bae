// SPDX-License-Identifier: Apache-2.0
// The user's copy of the Xillybus core, which its vendor licenses.
#pragma once

#include "base/folder.h"

// Looks in `path` for a generated core with streams of this width, and for the demo bundle. Adds
// the bundle as xillybus/, with that core in place of its own, as the vendor's instructions have
// it. With no bundle there, it adds the core alone, and *has_bundle is false.
gm_status gm_xillybus_core_add(gm_folder *folder, const char *path, unsigned stream_bits,
                               bool *has_bundle);
