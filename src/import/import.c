// SPDX-License-Identifier: Apache-2.0
// Tells the formats apart, and says what to do with those that cannot be read.
#include "import/import.h"

#include "base/memory.h"
#include "base/status.h"

#include <ctype.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXPORT_FROM_MATLAB                                                                         \
    "which is not supported yet; save the network with exportONNXNetwork, or centroids as CSV"

static const struct {
    const char *start, *advice;
} FOREIGN_FORMATS[] = {
    {"version https://git-lfs", "a Git LFS pointer, not the model; fetch that with `git lfs pull`"},
    {"MATLAB ", "a MATLAB .mat file, " EXPORT_FROM_MATLAB},
    {"function ", "MATLAB code, " EXPORT_FROM_MATLAB},
    {"function[", "MATLAB code, " EXPORT_FROM_MATLAB},
    {"PK\3\4", "a zip archive, as PyTorch, Keras and numpy.savez write; export the model to ONNX, "
               "or save centroids with numpy.save"},
    {"\x89HDF", "an HDF5 file, as Keras writes; export the model to ONNX"},
    {"\x80", "a Python pickle; export the model to ONNX, or save centroids with numpy.save"},
    {"<", "a web page or XML, not a model; download the raw file"},
};

// The position after the blank lines and % comments with which MATLAB code may begin.
static size_t skip_comments(const gm_bytes *content) {
    size_t position = 0;
    for (bool in_comment = false; position < content->size; position++) {
        uint8_t byte = content->data[position];
        in_comment = byte == '%' || (in_comment && byte != '\n');
        if (!in_comment && !isspace(byte))
            break;
    }
    return position;
}

static gm_status refuse_foreign_format(const gm_bytes *content) {
    size_t start = skip_comments(content);
    if (start == content->size)
        return GM_FAIL(GM_ERROR_INPUT, "the file is empty; save or download the model again");
    for (size_t index = 0; index < GM_COUNT_OF(FOREIGN_FORMATS); index++) {
        const char *sign = FOREIGN_FORMATS[index].start;
        if (content->size - start >= strlen(sign) &&
            memcmp(content->data + start, sign, strlen(sign)) == 0)
            return GM_FAIL(GM_ERROR_INPUT, "this is %s", FOREIGN_FORMATS[index].advice);
    }
    return GM_OK;
}

// Exporters write the IR version first, and its tag begins no table. The name settles only which
// complaint a damaged file gets, or a file whose fields come in another order.
static bool is_onnx(const char *path, const gm_bytes *content) {
    const uint8_t version_tag = 0x08;
    const char *suffix = strrchr(path, '.');
    return content->data[0] == version_tag || (suffix && strcmp(suffix, ".onnx") == 0);
}

// The table reader takes a path, and a pipe cannot be read twice: it gets a copy in memory.
static gm_status read_table(const gm_bytes *content, gm_table **table) {
    int file = memfd_create("centroids", MFD_CLOEXEC);
    if (file < 0)
        return gm_file_refused("a file in memory", "create");
    char path[32];
    int length = snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    gm_status status = GM_OK;
    for (size_t done = 0; status == GM_OK && done < content->size;) {
        ssize_t written = write(file, content->data + done, content->size - done);
        status = written > 0 ? GM_OK : GM_OUT_OF_MEMORY();
        done += (size_t)written;
    }
    if (status == GM_OK)
        status = gm_table_read(path, NULL, table);
    if (status != GM_OK && strncmp(gm_last_error(), path, (size_t)length) == 0)
        gm_set_error("not being ONNX or .gm, it was read as a table of centroids%s",
                     gm_last_error() + length);
    close(file);
    return status;
}

static gm_status import_table(gm_bytes *content, gm_graph *graph) {
    gm_table *table = NULL;
    GM_TRY(read_table(content, &table));
    free(content->data);
    *content = (gm_bytes){0};
    gm_rows centroids = gm_table_rows(table);
    gm_status status = gm_import_centroids(&centroids, graph);
    gm_table_free(table);
    return status;
}

gm_status gm_import(const char *path, gm_bytes *content, gm_graph *graph) {
    gm_status status = refuse_foreign_format(content);
    if (status == GM_OK)
        status = is_onnx(path, content) ? gm_import_onnx(path, content, graph)
                                        : import_table(content, graph);
    if (status != GM_OK)
        gm_prefix_error("%s", path);
    return status;
}
