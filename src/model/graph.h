// SPDX-License-Identifier: Apache-2.0
// The float graph, into which every importer folds its model.
//
//   tensor 0      = (row - input.offset) * input.scale
//   tensor i + 1  = layers[i].function(its terms, added up, + its bias)
//   values        = head(the last tensor) * output.scale + output.offset
//
// K-means is one dense layer whose weights are the centroids; see gm_graph_evaluate.
#pragma once

#include "gatemill.h"
#include "model/function.h"

#define GM_MAX_WIDTH (1U << 20)
#define GM_MAX_CENTROIDS 65536U
#define GM_MAX_LAYERS 4096U
#define GM_MAX_TERMS 2
#define GM_MAX_MODEL_BYTES 0x7fffffffU // of a model's file

typedef enum gm_term_kind {
    GM_TERM_DENSE,    // weights[output][input]
    GM_TERM_DIAGONAL, // weights[output] times the same feature of the source: one side of an Add
} gm_term_kind;

typedef struct gm_term {
    gm_term_kind kind;
    uint32_t source; // a tensor before this layer's own
    double *weights;
} gm_term;

typedef struct gm_layer {
    char *name;
    uint32_t width;
    uint32_t term_count; // a second term is always diagonal
    gm_term terms[GM_MAX_TERMS];
    double *bias;
    gm_function function;
    char *folded; // NULL, or a list of the file's operations that it does
} gm_layer;

// One offset and one scale a feature. Both are always there.
typedef struct gm_feature_map {
    double *offset;
    double *scale;
} gm_feature_map;

typedef enum gm_head {
    GM_HEAD_NONE,
    GM_HEAD_SOFTMAX,
    GM_HEAD_LOG_SOFTMAX,
} gm_head;

// It owns all that it points to, from malloc or gm_alloc.
typedef struct gm_graph {
    bool is_kmeans;
    bool ends_in_label;
    gm_type value_type;
    uint32_t inputs;
    gm_feature_map input;
    uint32_t layer_count; // at least 1
    gm_layer *layers;
    gm_head head;
    gm_feature_map output;
    char **class_names; // NULL, or gm_graph_classes of them
    // NULL, or lists of the file's operations that the maps do, and that left nothing to do.
    char *input_folded, *output_folded, *dropped;
} gm_graph;

// Allocates a map that changes nothing.
gm_status gm_feature_map_create(uint32_t width, gm_feature_map *map);
bool gm_feature_map_is_identity(const gm_feature_map *map, uint32_t width);
void gm_feature_map_release(gm_feature_map *map);

void gm_layer_release(gm_layer *layer);
// Also takes a graph that is half built.
void gm_graph_release(gm_graph *graph);

// Checks what the rest of the library takes for granted: limits, sources, widths, finite numbers.
gm_status gm_graph_check(const gm_graph *graph);

static inline uint32_t gm_tensor_width(const gm_graph *graph, uint32_t tensor) {
    return tensor ? graph->layers[tensor - 1].width : graph->inputs;
}

static inline const gm_layer *gm_last_layer(const gm_graph *graph) {
    return &graph->layers[graph->layer_count - 1];
}

static inline uint32_t gm_graph_outputs(const gm_graph *graph) {
    return gm_last_layer(graph)->width;
}

// A network's single output stands for two classes.
static inline uint32_t gm_graph_classes(const gm_graph *graph) {
    return gm_graph_outputs(graph) == 1 && !graph->is_kmeans ? 2 : gm_graph_outputs(graph);
}

static inline size_t gm_term_size(const gm_graph *graph, const gm_layer *layer,
                                  const gm_term *term) {
    return (size_t)layer->width *
           (term->kind == GM_TERM_DENSE ? gm_tensor_width(graph, term->source) : 1);
}

// The weights of its dense terms.
uint64_t gm_graph_weights(const gm_graph *graph);

// Whether the values are probabilities: a softmax or a last sigmoid, with no output map.
bool gm_graph_gives_probabilities(const gm_graph *graph);

// A row's label is the index of its largest ranking value, the lowest on a tie; with one output, 1
// above gm_graph_threshold. Where this is true, the ranking values are the last layer's sums, which
// a softmax or a sigmoid would round together. Otherwise they are the model's values.
bool gm_graph_ranks_by_sums(const gm_graph *graph);
double gm_graph_threshold(const gm_graph *graph);
