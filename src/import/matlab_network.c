// SPDX-License-Identifier: Apache-2.0
// A shallow `network` object from a .mat file as a float graph.
#include "import/import.h"

#include "import/matlab.h"
#include "table/mat.h"

#include <string.h>

#define REFUSE(...) GM_FAIL(GM_ERROR_INPUT, __VA_ARGS__)

enum {
    MAX_OBJECT_BYTES = 1 << 30,
    MAX_PROCESSING_STEPS = 16,
};

typedef struct builder {
    const gm_mat_value *net;
    gm_sketch sketch;
    size_t layers;
    gm_features input, *outputs; // of each layer
} builder;

// ---- Fields -------------------------------------------------------------------------------------

static gm_status refuse_field(const char *name) {
    return REFUSE("its '%s' is missing or of the wrong size; train the network, and save it again",
                  name);
}

static const char *text_of(const gm_mat_value *value) {
    return value && value->text ? value->text : "";
}

static bool has_numbers(const gm_mat_value *value, size_t count) {
    return value && value->kind == GM_MAT_NUMBERS && value->count == count;
}

static bool any_is_set(const gm_mat_value *value) {
    bool found = false;
    for (size_t index = 0; value && value->numbers && index < value->count; index++)
        found |= value->numbers[index] != 0;
    return found;
}

static gm_status read_numbers(const gm_mat_value *owner, const char *name, size_t count,
                              const double **numbers) {
    const gm_mat_value *field = gm_mat_field(owner, name);
    if (!has_numbers(field, count) || !count)
        return refuse_field(name);
    *numbers = field->numbers;
    return GM_OK;
}

static gm_status read_size(const gm_mat_value *owner, const char *name, uint32_t *size) {
    const double *number = NULL;
    GM_TRY(read_numbers(owner, name, 1, &number));
    if (!(*number >= 1 && *number <= GM_MAX_WIDTH))
        return refuse_field(name);
    *size = (uint32_t)*number;
    return GM_OK;
}

static gm_status multiply(gm_sketch *sketch, gm_features *features, const gm_mat_value *weights,
                          const char *name) {
    if (!weights || !weights->count || weights->count / weights->rows != features->width ||
        !has_numbers(weights, weights->rows * features->width))
        return refuse_field(name);
    return gm_features_dense(sketch, features,
                             (gm_weights){weights->numbers, weights->rows, 1, weights->rows});
}

// ---- Processing functions -----------------------------------------------------------------------

// (x - offset) * gain + base. Files from before R2010b hold only the two ranges.
static gm_status map_range(gm_sketch *sketch, gm_features *features, const gm_mat_value *settings,
                           bool by_deviation, bool reverses) {
    const double *offset = NULL, *base = NULL, *x_size = NULL, *y_size = NULL, *stored = NULL;
    size_t width = features->width;
    GM_TRY(read_numbers(settings, by_deviation ? "ymean" : "ymin", 1, &base));
    double *gain = NULL;
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, width, gain));
    if (gm_mat_field(settings, "gain")) {
        GM_TRY(read_numbers(settings, "xoffset", width, &offset));
        GM_TRY(read_numbers(settings, "gain", width, &stored));
        memcpy(gain, stored, width * sizeof *gain);
    } else {
        GM_TRY(read_numbers(settings, by_deviation ? "xmean" : "xmin", width, &offset));
        GM_TRY(read_numbers(settings, by_deviation ? "xstd" : "xmax", width, &x_size));
        GM_TRY(read_numbers(settings, by_deviation ? "ystd" : "ymax", 1, &y_size));
        for (size_t index = 0; index < width; index++)
            gain[index] = by_deviation ? *y_size / x_size[index]
                                       : (*y_size - *base) / (x_size[index] - offset[index]);
    }
    GM_TRY(
        gm_features_apply(sketch, features, '-', reverses ? base : offset, reverses ? 1 : width));
    GM_TRY(gm_features_apply(sketch, features, reverses ? '/' : '*', gain, width));
    return gm_features_apply(sketch, features, '+', reverses ? offset : base, reverses ? width : 1);
}

static gm_status read_places(gm_sketch *sketch, const gm_mat_value *settings, const char *name,
                             uint32_t width, uint32_t **places, uint32_t *count) {
    const gm_mat_value *list = gm_mat_field(settings, name);
    if (!list || list->count > width || (list->count && !list->numbers))
        return refuse_field(name);
    *count = (uint32_t)list->count;
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, *count, *places));
    for (size_t index = 0; index < *count; index++) {
        if (!(list->numbers[index] >= 1 && list->numbers[index] <= width))
            return refuse_field(name);
        (*places)[index] = (uint32_t)list->numbers[index] - 1;
    }
    return GM_OK;
}

static gm_status keep_rows(gm_sketch *sketch, gm_features *features, const gm_mat_value *settings,
                           const char *list) {
    uint32_t *places = NULL, count = 0;
    GM_TRY(read_places(sketch, settings, list, features->width, &places, &count));
    return count ? gm_features_arrange(sketch, features, places, NULL, count) : refuse_field(list);
}

static gm_status restore_constants(gm_sketch *sketch, gm_features *features,
                                   const gm_mat_value *settings) {
    uint32_t width = 0, *kept = NULL, *removed = NULL, *places = NULL, keeps = 0, removals = 0;
    GM_TRY(read_size(settings, "xrows", &width));
    GM_TRY(read_places(sketch, settings, "keep", width, &kept, &keeps));
    GM_TRY(read_places(sketch, settings, "remove", width, &removed, &removals));
    if (keeps != features->width || keeps + removals != width)
        return refuse_field("keep");
    const double *values = NULL;
    double *constants = NULL;
    if (removals)
        GM_TRY(read_numbers(settings, gm_mat_field(settings, "constants") ? "constants" : "value",
                            removals, &values));
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, width, places));
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, width, constants));
    for (uint32_t index = 0; index < keeps; index++)
        places[kept[index]] = index;
    for (uint32_t index = 0; index < removals; index++) {
        places[removed[index]] = GM_NO_FEATURE;
        constants[removed[index]] = values[index];
    }
    return gm_features_arrange(sketch, features, places, constants, width);
}

static gm_status process_once(gm_sketch *sketch, gm_features *features, const char *name,
                              const gm_mat_value *settings, bool reverses) {
    const gm_mat_value *unknown = gm_mat_field(settings, "unknown");
    if (any_is_set(gm_mat_field(settings, "no_change")) ||
        (strcmp(name, "fixunknowns") == 0 && unknown && !unknown->count))
        return GM_OK;
    gm_sketch_begin(sketch, name);
    if (strcmp(name, "mapminmax") == 0 || strcmp(name, "mapstd") == 0)
        return map_range(sketch, features, settings, strcmp(name, "mapstd") == 0, reverses);
    if (strcmp(name, "removeconstantrows") == 0)
        return reverses ? restore_constants(sketch, features, settings)
                        : keep_rows(sketch, features, settings, "keep");
    if (strcmp(name, "removerows") == 0 && !reverses)
        return keep_rows(sketch, features, settings, "keep_ind");
    const char *matrix = reverses ? "inverseTransform" : "transform";
    if (strcmp(name, "processpca") == 0)
        return multiply(sketch, features, gm_mat_field(settings, matrix), matrix);
    return REFUSE("this processing function is not supported; train the network without it");
}

// An output's functions are undone, from the last to the first.
static gm_status process(gm_sketch *sketch, gm_features *features, const gm_mat_value *port,
                         bool reverses) {
    const gm_mat_value *names = gm_mat_field(port, "processFcns");
    size_t count = names ? names->count : 0;
    if (!port || count > MAX_PROCESSING_STEPS)
        return refuse_field(reverses ? "outputs" : "inputs");
    for (size_t done = 0; done < count; done++) {
        size_t index = reverses ? count - 1 - done : done;
        const char *name = text_of(gm_mat_item(names, index));
        gm_status status =
            process_once(sketch, features, name,
                         gm_mat_item(gm_mat_field(port, "processSettings"), index), reverses);
        if (status != GM_OK) {
            gm_prefix_error("%s of the %s", name, reverses ? "output" : "input");
            return status;
        }
    }
    return GM_OK;
}

// ---- Layers -------------------------------------------------------------------------------------

static const gm_mat_value *item_of(const builder *b, const char *cell, size_t index) {
    return gm_mat_item(gm_mat_field(b->net, cell), index);
}

static bool is_connected(const builder *b, const char *table, size_t index) {
    return gm_mat_field(b->net, table)->numbers[index] != 0;
}

static const char *layer_text(const builder *b, size_t layer, const char *field) {
    return text_of(gm_mat_field(item_of(b, "layers", layer), field));
}

// Source 0 is the input, and the others are the layers from 1.
static gm_status add_source(builder *b, size_t layer, size_t source) {
    size_t index = source ? (source - 1) * b->layers + layer : layer;
    if (!is_connected(b, source ? "layerConnect" : "inputConnect", index))
        return GM_OK;
    if (source > layer)
        return REFUSE("it reads layer %zu, and only earlier layers are supported; number the "
                      "layers in their order",
                      source);
    const gm_mat_value *link = item_of(b, source ? "layerWeights" : "inputWeights", index);
    const char *function = text_of(gm_mat_field(link, "weightFcn"));
    if (strcmp(function, "dotprod") != 0)
        return REFUSE(
            "the weight function '%s' is not supported; use dotprod, or a self-organising "
            "map with nothing after it",
            function);
    const char *name = source ? "LW" : "IW";
    gm_features product = source ? b->outputs[source - 1] : b->input, *sum = &b->outputs[layer];
    gm_sketch_begin(&b->sketch, "dotprod");
    GM_TRY(multiply(&b->sketch, &product, item_of(b, name, index), name));
    if (sum->width && sum->width != product.width)
        return refuse_field(name);
    if (sum->width)
        return gm_features_add(&b->sketch, sum, product, 1);
    *sum = product;
    return GM_OK;
}

static gm_status add_layer(builder *b, size_t layer) {
    gm_features *sum = &b->outputs[layer];
    for (size_t source = 0; source <= b->layers; source++)
        GM_TRY(add_source(b, layer, source));
    if (!sum->width)
        return REFUSE("nothing leads to it; connect it, or remove it");
    if (strcmp(layer_text(b, layer, "netInputFcn"), "netsum") != 0)
        return REFUSE("the net input function '%s' is not supported; use netsum",
                      layer_text(b, layer, "netInputFcn"));
    const gm_mat_value *bias = item_of(b, "b", layer);
    if (is_connected(b, "biasConnect", layer)) {
        if (!has_numbers(bias, sum->width))
            return refuse_field("b");
        gm_sketch_begin(&b->sketch, "netsum");
        GM_TRY(gm_features_apply(&b->sketch, sum, '+', bias->numbers, sum->width));
    }
    const char *transfer = layer_text(b, layer, "transferFcn");
    gm_sketch_begin(&b->sketch, transfer);
    return gm_m_transfer(&b->sketch, sum, transfer);
}

static bool is_map(const builder *b) {
    const char *function = text_of(gm_mat_field(item_of(b, "inputWeights", 0), "weightFcn"));
    return b->layers == 1 && strcmp(function, "negdist") == 0 &&
           strcmp(layer_text(b, 0, "transferFcn"), "compet") == 0;
}

static gm_status build_map(builder *b, gm_graph *graph) {
    if (is_connected(b, "biasConnect", 0))
        return REFUSE("a competitive layer with biases does not pick the nearest weight vector; "
                      "use selforgmap, or save net.IW{1} as centroids");
    GM_TRY(gm_features_settle(&b->sketch, &b->input));
    gm_features products = b->input;
    GM_TRY(multiply(&b->sketch, &products, item_of(b, "IW", 0), "IW"));
    gm_rows centroids = {gm_sketch_last(&b->sketch)->layer.terms[0].weights, GM_FLOAT64,
                         products.width, b->input.width, 0};
    GM_TRY(gm_import_centroids(&centroids, graph));
    return gm_sketch_fold_kmeans(&b->sketch, b->input.tensor, graph);
}

// Checks the tables of connections, and finds the one layer that is an output.
static gm_status read_structure(builder *b, size_t *output) {
    const gm_mat_value *net = b->net;
    uint32_t inputs = 0, layers = 0, outputs = 0;
    const double *table = NULL;
    if (any_is_set(gm_mat_field(net, "numInputDelays")) ||
        any_is_set(gm_mat_field(net, "numLayerDelays")))
        return REFUSE("the network has delays, which are not supported; train a static one, with "
                      "past values as further inputs");
    GM_TRY(read_size(net, "numInputs", &inputs));
    GM_TRY(read_size(net, "numLayers", &layers));
    if (layers > GM_MAX_LAYERS)
        return refuse_field("numLayers");
    b->layers = layers;
    GM_TRY(read_numbers(net, "outputConnect", layers, &table));
    for (size_t layer = 0; layer < layers; layer++)
        if (table[layer] != 0) {
            *output = layer;
            outputs++;
        }
    if (inputs != 1 || outputs != 1)
        return REFUSE("several inputs or outputs are not supported, and it has %u and %u; train "
                      "the network with one matrix of each",
                      inputs, outputs);
    GM_TRY(read_numbers(net, "biasConnect", layers, &table));
    GM_TRY(read_numbers(net, "inputConnect", layers, &table));
    return read_numbers(net, "layerConnect", b->layers * b->layers, &table);
}

static gm_status build(builder *b, gm_graph *graph) {
    gm_sketch *sketch = &b->sketch;
    size_t output = 0;
    uint32_t width = 0;
    GM_TRY(read_structure(b, &output));
    GM_TRY(read_size(item_of(b, "inputs", 0), "size", &width));
    GM_TRY(gm_sketch_start(sketch, width));
    b->input = gm_features_last(sketch);
    GM_TRY(process(sketch, &b->input, item_of(b, "inputs", 0), false));
    if (is_map(b))
        return build_map(b, graph);
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, b->layers, b->outputs));
    for (size_t layer = 0; layer <= output; layer++) {
        sketch->name = layer_text(b, layer, "name");
        gm_status status = add_layer(b, layer);
        if (status != GM_OK) {
            gm_prefix_error("layer %zu", layer + 1);
            return status;
        }
    }
    gm_features *result = &b->outputs[output];
    GM_TRY(process(sketch, result, item_of(b, "outputs", output), true));
    GM_TRY(gm_features_settle(sketch, result));
    return gm_sketch_fold(sketch, result->tensor, graph);
}

// ---- The file -----------------------------------------------------------------------------------

typedef struct network_search {
    gm_mat_search search;
    gm_import_facts *facts;
    gm_graph *graph;
    char deep[2 * GM_MAT_NAME_BYTES + 8]; // says what a network of another kind is
} network_search;

static gm_status read_network(gm_mat_array *array, void *context) {
    network_search *job = context;
    gm_arena arena = {.left = MAX_OBJECT_BYTES};
    gm_mat_value net;
    gm_status status = gm_mat_read_value(array, &arena, &net);
    if (status == GM_OK && !array->depth)
        status = gm_source_drain(array->source);
    builder b = {&net,
                 .sketch = gm_sketch_for_file((MAX_OBJECT_BYTES - arena.left) / sizeof(double))};
    if (status == GM_OK)
        status = build(&b, job->graph);
    job->graph->value_type = GM_FLOAT64;
    snprintf(job->facts->variable, GM_VARIABLE_BYTES, "%s", array->path);
    gm_sketch_release(&b.sketch);
    gm_arena_release(&arena);
    return status;
}

static gm_status visit(gm_mat_array *array, void *context) {
    network_search *job = context;
    const char *class = array->class_name, *wanted = job->search.wanted;
    if (array->kind == GM_MAT_OBJECT && strcmp(class, "network") == 0)
        gm_mat_consider(&job->search, array, read_network, job);
    else if (array->kind == GM_MAT_OPAQUE && strcasestr(class, "network") &&
             (!wanted || strcmp(wanted, array->path) == 0))
        snprintf(job->deep, sizeof job->deep, "%s is a %s", array->path, class);
    return GM_OK;
}

gm_status gm_import_matlab_network(const gm_model_file *file, gm_source *source, gm_graph *graph) {
    network_search job = {{file->options.variable, .kind = "network"}, file->facts, graph, ""};
    GM_TRY(gm_mat_walk(source, visit, &job));
    if (!job.search.is_found && *job.deep)
        return REFUSE("variable %s, which only MATLAB can read; export it with exportONNXNetwork",
                      job.deep);
    return job.search.candidates ? gm_mat_conclude(&job.search) : GM_OK;
}
