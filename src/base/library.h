// SPDX-License-Identifier: Apache-2.0
// Where this library was loaded from.
#pragma once

// Writes the absolute path of its folder to `path`, which holds PATH_MAX bytes.
void gm_library_folder(char *path);
