// SPDX-License-Identifier: Apache-2.0
// Folders that appear whole or not at all, and never at the cost of a user's files.
#pragma once

#include "base/file.h"

typedef struct gm_folder gm_folder;

// Adds the folder's files. Nothing reaches the disk until it has succeeded.
typedef gm_status gm_folder_writer(gm_folder *folder, const void *context);

// Creates `path` and its parents, or updates it. A hidden list of checksums tells which files an
// earlier call wrote: those are replaced or removed, unless they have been edited since. Any other
// file stays, and if one is in the way, the call fails and changes nothing. A file whose content is
// the same keeps its date.
gm_status gm_folder_write(const char *path, gm_folder_writer *writer, const void *context);

// `name` is relative to the folder, as "rtl/gm_fifo.sv". The writer runs at once.
gm_status gm_folder_add(gm_folder *folder, const char *name, gm_file_writer *writer,
                        const void *context);
gm_status gm_folder_add_bytes(gm_folder *folder, const char *name, const void *data, size_t size);
gm_status gm_folder_add_copy(gm_folder *folder, const char *name, const char *original);

// Removes a folder of the library's own, with all in it.
void gm_folder_remove(const char *path);

typedef struct gm_names {
    size_t count;
    char **all;
} gm_names;

// The sorted names that match a shell pattern, such as "*.@(v|sv)". A missing folder has none.
gm_status gm_folder_list(const char *path, const char *pattern, gm_names *names);
void gm_names_free(gm_names *names);

// As gm_file_read, but as a string. Release with free.
gm_status gm_file_read_text(const char *path, size_t limit, char **text);

// Writes "<folder>/<name>" to `path`, which holds PATH_MAX bytes.
gm_status gm_path_join(char *path, const char *folder, const char *name);
