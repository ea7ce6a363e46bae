// SPDX-License-Identifier: Apache-2.0
// Loading and saving a model, and what a user may set on it.
#include "api/model.h"

#include "base/memory.h"
#include "base/status.h"
#include "model/scaling.h"
#include "quantise/gm_file.h"
#include "table/mat.h"

#include <math.h>
#include <string.h>

#define COMPILE_AGAIN "leave the option out, or compile the original model again"

static gm_file_content file_content(gm_model *model) {
    return (gm_file_content){&model->graph, &model->scaling, &model->columns, &model->program,
                             &model->calibration_hash};
}

// `path` is NULL for bytes in memory. It frees the bytes.
static gm_status read_bytes(const char *path, gm_bytes *bytes, const gm_model_options *options,
                            gm_model *model) {
    gm_file_content content = file_content(model);
    gm_model_file file = {path, bytes, options ? *options : (gm_model_options){0}, &model->facts};
    gm_status status = gm_file_is_compiled(path, bytes) ? gm_file_decode(bytes, &content)
                                                        : gm_import(&file, &model->graph);
    free(bytes->data);
    return status;
}

static gm_status read_file(const char *given, const gm_model_options *options, gm_model *model) {
    gm_model_options named = options ? *options : (gm_model_options){0};
    char file[PATH_MAX];
    const char *path = gm_mat_split_path(given, file, &named.variable);
    gm_bytes bytes;
    GM_TRY(gm_file_read(path, GM_MAX_MODEL_BYTES, &bytes));
    gm_status status = read_bytes(path, &bytes, &named, model);
    if (status != GM_OK)
        gm_prefix_error("%s", given);
    return status;
}

static gm_status read_memory(const void *bytes, size_t size, const gm_model_options *options,
                             gm_model *model) {
    if (size > GM_MAX_MODEL_BYTES)
        return GM_FAIL(GM_ERROR_INPUT, "the model is larger than the limit of 2 GiB");
    gm_bytes copy = {malloc(size + 1), size};
    if (!copy.data)
        return GM_OUT_OF_MEMORY();
    *(char *)mempcpy(copy.data, bytes, size) = '\0';
    return read_bytes(NULL, &copy, options, model);
}

// Hands over a model whose graph was made with this status, or frees it.
static gm_status deliver(gm_status status, gm_model *made, gm_model **model) {
    if (status == GM_OK && !made->scaling.offset)
        status = gm_feature_map_create(made->graph.inputs, &made->scaling);
    if (status == GM_OK)
        *model = made;
    else
        gm_model_free(made);
    return status;
}

gm_status gm_model_load_with(const char *path, const gm_model_options *options, gm_model **model) {
    if (!path || !model)
        return GM_FAIL(GM_ERROR_USAGE, "gm_model_load needs a path and a place for the model");
    *model = NULL;
    gm_model *made = gm_alloc(1, sizeof *made);
    return made ? deliver(read_file(path, options, made), made, model) : GM_OUT_OF_MEMORY();
}

gm_status gm_model_load(const char *path, gm_model **model) {
    return gm_model_load_with(path, NULL, model);
}

gm_status gm_model_load_memory(const void *bytes, size_t size, const gm_model_options *options,
                               gm_model **model) {
    if (!bytes || !model)
        return GM_FAIL(GM_ERROR_USAGE,
                       "gm_model_load_memory needs bytes and a place for the model");
    *model = NULL;
    gm_model *made = gm_alloc(1, sizeof *made);
    return made ? deliver(read_memory(bytes, size, options, made), made, model)
                : GM_OUT_OF_MEMORY();
}

gm_status gm_model_from_network(const gm_network *network, gm_model **model) {
    if (!network || !model)
        return GM_FAIL(GM_ERROR_USAGE,
                       "gm_model_from_network needs a network and a place for the model");
    *model = NULL;
    gm_model *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    gm_status status = gm_import_arrays(network, &made->graph);
    if (status == GM_OK && network->classes.names)
        status = gm_model_set_classes(made, network->classes.names, network->classes.count);
    return deliver(status, made, model);
}

gm_status gm_model_from_centroids(const gm_rows *centroids, gm_model **model) {
    if (!centroids || !model)
        return GM_FAIL(GM_ERROR_USAGE,
                       "gm_model_from_centroids needs centroids and a place for the model");
    *model = NULL;
    gm_model *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    return deliver(gm_import_centroids(centroids, &made->graph), made, model);
}

void gm_model_free(gm_model *model) {
    if (!model)
        return;
    gm_program_free(model->program);
    gm_graph_release(&model->graph);
    gm_feature_map_release(&model->scaling);
    gm_feature_map_release(&model->unscaled_input);
    free(model->columns);
    free(model);
}

static gm_status require_compiled(const gm_model *model) {
    if (!model || !model->program)
        return GM_FAIL(GM_ERROR_USAGE, "only a compiled model can be saved; compile it first");
    return GM_OK;
}

static gm_status encode(FILE *stream, const void *model) {
    gm_model view = *(const gm_model *)model;
    gm_file_content content = file_content(&view);
    return gm_file_encode(stream, &content);
}

gm_status gm_model_save(const gm_model *model, const char *path) {
    GM_TRY(require_compiled(model));
    return gm_file_write(path, encode, model);
}

gm_status gm_model_save_memory(const gm_model *model, void **bytes, size_t *size) {
    GM_TRY(require_compiled(model));
    if (!bytes || !size)
        return GM_FAIL(GM_ERROR_USAGE, "gm_model_save_memory needs places for the bytes and size");
    gm_bytes content;
    gm_status status = gm_memory_write(encode, model, &content);
    *bytes = content.data;
    *size = content.size;
    return status;
}

void gm_bytes_free(void *bytes) {
    free(bytes);
}

// One half of a scaling as the user gave it.
typedef struct setting {
    const char *name;
    const double *values;
    size_t count;
    const double *current;
} setting;

static double setting_at(const setting *given, uint32_t column) {
    return gm_scaling_at(given->values, given->count, column, given->current[column]);
}

static gm_status check_setting(const gm_model *model, const setting *given) {
    uint32_t inputs = model->graph.inputs;
    GM_TRY(gm_scaling_check(given->name, given->values, given->count, inputs));
    for (uint32_t column = 0; column < inputs; column++) {
        double value = setting_at(given, column);
        if (model->program && value != given->current[column])
            return GM_FAIL(GM_ERROR_USAGE,
                           "the model was compiled with the %s %.17g for column %u, not "
                           "%.17g; " COMPILE_AGAIN,
                           given->name, given->current[column], column + 1, value);
    }
    return GM_OK;
}

gm_status gm_model_set_scaling(gm_model *model, const double *offset, size_t offset_count,
                               const double *scale, size_t scale_count) {
    if (!model)
        return GM_FAIL(GM_ERROR_USAGE, "gm_model_set_scaling needs a model");
    setting offsets = {"offset", offset, offset_count, model->scaling.offset};
    setting scales = {"scale", scale, scale_count, model->scaling.scale};
    GM_TRY(check_setting(model, &offsets));
    GM_TRY(check_setting(model, &scales));
    if (model->program)
        return GM_OK;

    gm_graph *graph = &model->graph;
    gm_feature_map *own = model->unscaled_input.offset ? &model->unscaled_input : &graph->input;
    gm_feature_map folded;
    gm_status status = gm_feature_map_create(graph->inputs, &folded);
    for (uint32_t column = 0; status == GM_OK && column < graph->inputs; column++) {
        folded.offset[column] = setting_at(&offsets, column);
        folded.scale[column] = setting_at(&scales, column);
        status = gm_scaling_compose(own->offset[column], own->scale[column], column,
                                    &folded.offset[column], &folded.scale[column]);
    }
    if (status != GM_OK) {
        gm_feature_map_release(&folded);
        return status;
    }
    for (uint32_t column = 0; column < graph->inputs; column++) {
        model->scaling.offset[column] = setting_at(&offsets, column);
        model->scaling.scale[column] = setting_at(&scales, column);
    }
    if (own == &graph->input)
        model->unscaled_input = graph->input;
    else
        gm_feature_map_release(&graph->input);
    graph->input = folded;
    return GM_OK;
}

gm_status gm_model_set_columns(gm_model *model, const char *columns) {
    if (!model)
        return GM_FAIL(GM_ERROR_USAGE, "gm_model_set_columns needs a model");
    if (!columns || (model->columns && strcmp(columns, model->columns) == 0))
        return GM_OK;
    if (model->program)
        return GM_FAIL(GM_ERROR_USAGE,
                       "the model was compiled with the columns %s, not %s; " COMPILE_AGAIN,
                       model->columns ? model->columns : "all as they come", columns);
    char *copy = strdup(columns);
    if (!copy)
        return GM_OUT_OF_MEMORY();
    free(model->columns);
    model->columns = copy;
    return GM_OK;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

gm_status gm_model_set_classes(gm_model *model, const char *const *names, size_t count) {
    bool whole = model && names;
    for (size_t index = 0; whole && index < count; index++)
        whole = names[index] && *names[index];
    if (!whole)
        return GM_FAIL(GM_ERROR_USAGE, "every class needs a name that is not empty");
    const char **sorted = gm_alloc(count, sizeof *sorted);
    if (!sorted)
        return GM_OUT_OF_MEMORY();
    memcpy(sorted, names, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_names);
    const char *repeated = NULL;
    for (size_t index = 1; index < count; index++)
        if (strcmp(sorted[index - 1], sorted[index]) == 0)
            repeated = sorted[index];
    free(sorted);
    if (repeated)
        return GM_FAIL(GM_ERROR_USAGE, "two classes are named '%s'; give each its own name",
                       repeated);
    return gm_name_classes(&model->graph, names, count);
}
