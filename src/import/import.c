// SPDX-License-Identifier: Apache-2.0
// Tells the formats apart, and says what to do with those that cannot be read.
#include "import/import.h"

#include "base/memory.h"
#include "base/text.h"
#include "import/matlab.h"
#include "table/mat.h"

#include <string.h>

enum {
    ONNX_VERSION_TAG = 0x08
};

static const struct {
    const char *start, *advice;
} FOREIGN_FORMATS[] = {
    {"version https://git-lfs", "a Git LFS pointer, not the model; fetch that with `git lfs pull`"},
    {"PK\3\4", "a zip archive, as PyTorch, Keras and numpy.savez write; export the model to ONNX, "
               "or save centroids with numpy.save"},
    {"\x89HDF", "an HDF5 file, as Keras writes; export the model to ONNX"},
    {"\x80", "a Python pickle; export the model to ONNX, or save centroids with numpy.save"},
    {"\xff\xfe", "UTF-16 text; save it as UTF-8"},
    {"\xfe\xff", "UTF-16 text; save it as UTF-8"},
    {"<", "a web page or XML, not a model; download the raw file"},
};

static gm_status refuse_foreign_format(const gm_bytes *content) {
    const char *text = (const char *)content->data;
    size_t start = strspn(text, " \t\r\n");
    if (start == content->size)
        return GM_FAIL(GM_ERROR_INPUT, "the file is empty; save or download the model again");
    for (size_t index = 0; index < GM_COUNT_OF(FOREIGN_FORMATS); index++) {
        const char *sign = FOREIGN_FORMATS[index].start;
        if (strncmp(text + start, sign, strlen(sign)) == 0)
            return GM_FAIL(GM_ERROR_INPUT, "this is %s", FOREIGN_FORMATS[index].advice);
    }
    return GM_OK;
}

// Exporters write the IR version first, and its tag begins no table. The name settles only which
// complaint a damaged file gets, or a file whose fields come in another order.
static bool is_onnx(const gm_model_file *file) {
    return file->content->data[0] == ONNX_VERSION_TAG || gm_has_suffix(file->path, ".onnx");
}

static gm_status import_table(const gm_model_file *file, gm_source *source, gm_graph *graph) {
    free(file->content->data);
    *file->content = (gm_bytes){0};
    gm_table *table = NULL;
    bool is_mat = gm_is_mat(source);
    gm_table_request request = {.options.variable = file->options.variable};
    gm_status status = gm_table_load_source(source, &request, &table);
    if (status != GM_OK) {
        gm_prefix_error("%s, it was read as a table of centroids",
                        is_mat ? "holding no network" : "not being ONNX, MATLAB or .gm");
        return status;
    }
    if (is_mat && file->options.variable)
        snprintf(file->facts->variable, GM_VARIABLE_BYTES, "%s", file->options.variable);
    gm_rows centroids = gm_table_rows(table);
    status = gm_import_centroids(&centroids, graph);
    gm_table_free(table);
    return status;
}

static gm_status import_network_or_table(const gm_model_file *file, gm_graph *graph) {
    gm_source source;
    gm_status status = gm_source_open_memory(file->content->data, file->content->size, &source);
    if (status == GM_OK && gm_is_mat(&source)) {
        status = gm_import_matlab_network(file, &source, graph);
        gm_source_close(&source);
        if (status != GM_OK || graph->layer_count)
            return status;
        status = gm_source_open_memory(file->content->data, file->content->size, &source);
    }
    if (status == GM_OK && source.magic[0] == ONNX_VERSION_TAG)
        status = GM_FAIL(GM_ERROR_INPUT, "this is gzipped ONNX; unpack it with gunzip");
    if (status == GM_OK)
        return import_table(file, &source, graph);
    gm_source_close(&source);
    return status;
}

gm_status gm_import(const gm_model_file *file, gm_graph *graph) {
    GM_TRY(refuse_foreign_format(file->content));
    if (gm_m_is_code(file->content) || gm_has_suffix(file->path, ".m"))
        return gm_import_matlab_code(file, graph);
    if (is_onnx(file))
        return gm_import_onnx(file->path, file->content, graph);
    return import_network_or_table(file, graph);
}
