// SPDX-License-Identifier: Apache-2.0
// Files that tests read and write.
#pragma once

#include "base/file.h"

// The path of a file relative to the test's own source; valid until the next use.
#define BESIDE_TEST(name) path_beside(__FILE__, (name))
const char *path_beside(const char *source, const char *name);

// One file for the whole program, removed when it ends.
const char *scratch_path(void);
// Replaces its content, and returns its path.
const char *write_scratch(const void *data, size_t size);

// Free the data.
gm_bytes must_read(const char *path);
