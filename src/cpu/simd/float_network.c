// SPDX-License-Identifier: Apache-2.0
// A network in float32: each batch of rows passes through all the layers while it is in the cache.
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/network.h"
#include "cpu/simd/finish.h"
#include "cpu/simd/float_dots.h"
#include "cpu/simd/float_input.h"
#include "cpu/simd/functions.h"
#include "model/evaluate.h"

#include <math.h>

// Where large biases are this many times their sums, as when raw inputs lie far from 0, float32 has
// too few digits left.
static const float LARGE_BIAS = 256, MOST_CANCELLATION = 2048;

enum {
    // Weights beyond this size leave a core's own cache, and a few rows then mostly wait for them.
    // So each thread takes a band of every large layer, and not some of the rows.
    SHARED_WEIGHT_BYTES = 1280 * 1024,
    SHARED_ROWS = ROW_GROUP,
};

typedef struct float_layer {
    gm_matrix matrix; // or else the dots
    gm_dot_matrix dots;
    gm_column_matrix column_matrix;
    float *bias; // this and the diagonals are padded with zeros to whole vectors
    float *diagonals[GM_MAX_TERMS];
    float large_biases; // the total of their magnitudes
} float_layer;

typedef struct float_network {
    gm_traced_kernel base;
    const gm_graph *graph;
    gm_float_input input;
    float_layer *layers;
    gm_tensor_place *places;
    bool ranks_by_sums, maps_outputs, keeps_rows_apart;
    bool by_columns; // for whole batches
    size_t batch_rows, column_steps;
    size_t tensors, chunk, lists, ending; // offsets in the scratch
} float_network;

typedef struct call {
    const float_network *network;
    char *scratch;
    float *const *trace;
    float *chunk; // room for two of the input's chunks a row
    uint8_t *lists;
} call;

static float *tensor_at(const call *run, uint32_t tensor) {
    const float_network *network = run->network;
    return (float *)(run->scratch + network->tensors) +
           network->places[tensor].offset * network->batch_rows;
}

// By rows, tensor 0 is never stored whole: where it is not in place, at most MOST_CHUNK_WORDS
// features can be read.
static gm_words read_chunk(const call *run, const gm_rows *rows, uint32_t tensor, size_t first,
                           size_t count) {
    const float_network *network = run->network;
    if (tensor)
        return (gm_words){(const int32_t *)tensor_at(run, tensor) + first,
                          network->places[tensor].stride};
    return gm_float_input_read(&network->input, rows, first, count, run->chunk);
}

// The raw values that follow a chunk: the same rows' next one, or the next batch's first.
static gm_lookahead look_past(const gm_rows *rows, size_t end, size_t chunk_words) {
    size_t size = gm_type_size(rows->type), first = end < rows->columns ? end : 0;
    const char *row = gm_row_at(rows, first ? 0 : rows->count);
    return (gm_lookahead){row + first * size, rows->stride,
                          GM_MIN(chunk_words, rows->columns - first) * size};
}

static void add_band(const call *run, const gm_rows *rows, uint32_t source, const float_layer *own,
                     gm_product product) {
    product.lists = run->lists;
    product.keeps_rows_apart = run->network->keeps_rows_apart;
    size_t inputs = gm_tensor_width(run->network->graph, source), chunk = own->matrix.chunk_words;
    if (own->dots.weights) {
        bool whole = source || gm_float_input_is_in_place(&run->network->input, rows);
        chunk = whole ? inputs : MOST_CHUNK_WORDS;
    }
    bool rectify = product.rectify;
    for (size_t first = 0; first < inputs; first += chunk) {
        size_t words = GM_MIN(chunk, inputs - first);
        product.first_word = first;
        product.operand = read_chunk(run, rows, source, first, words);
        product.rectify = rectify && first + words == inputs;
        if (!source && rows->count >= ROW_GROUP)
            product.ahead = look_past(rows, first + words, chunk);
        if (own->dots.weights)
            gm_multiply_dots(&own->dots, &product, words);
        else
            gm_multiply(&own->matrix, &product);
        product.start = (gm_words){product.sums, product.sum_stride};
    }
}

static bool can_share(const gm_matrix *matrix) {
    return gm_matrix_is_far(matrix) && gm_matrix_panels(matrix) > 1;
}

typedef struct shared_product {
    const call *run;
    const gm_rows *rows;
    uint32_t source;
    const float_layer *own;
    gm_product product;
} shared_product;

static void add_shared_band(void *context, size_t band, unsigned worker) {
    (void)worker;
    shared_product shared = *(const shared_product *)context;
    vfloat chunk[2 * SHARED_ROWS * MOST_CHUNK_WORDS / LANES];
    uint8_t lists[SHARED_ROWS * LIST_BYTES];
    call run = {shared.run->network, shared.run->scratch, NULL, (float *)chunk, lists};
    shared.product.band.index = band;
    // Other cores wrote much of the operand, and the loops would wait for it a line at a time.
    size_t stride = run.network->places[shared.source].stride;
    if (shared.source)
        gm_fetch((const char *)tensor_at(&run, shared.source),
                 shared.rows->count * stride * sizeof(float));
    add_band(&run, shared.rows, shared.source, shared.own, shared.product);
}

static void add_dense(const call *run, const gm_rows *rows, uint32_t source, const float_layer *own,
                      gm_product product) {
    if (rows->count > run->network->base.kernel.shared_rows || !can_share(&own->matrix)) {
        add_band(run, rows, source, own, product);
        return;
    }
    product.band.count = GM_MIN(gm_pool_size(), gm_matrix_panels(&own->matrix));
    gm_pool_run(product.band.count, add_shared_band,
                &(shared_product){run, rows, source, own, product});
}

static void add_diagonal(const call *run, const gm_rows *rows, uint32_t source,
                         const float *weights, const gm_product *product) {
    size_t width = gm_tensor_width(run->network->graph, source);
    for (size_t first = 0; first < width; first += MOST_CHUNK_WORDS) {
        size_t count = GM_MIN((size_t)MOST_CHUNK_WORDS, width - first);
        gm_words operand = read_chunk(run, rows, source, first, count);
        for (size_t row = 0; row < rows->count; row++) {
            const int32_t *start = product->start.at + row * product->start.stride + first;
            int32_t *sums = product->sums + row * product->sum_stride + first;
            for (size_t at = 0; at < count; at += LANES) {
                const int32_t *from = operand.at + row * operand.stride + at;
                vint value = at + LANES <= count ? vi_load(from) : vi_load_first(from, count - at);
                vf_store(sums + at,
                         vf_fma((vfloat)value, vf_load(weights + first + at), vf_load(start + at)));
            }
        }
    }
}

static void flag_cancellation(const float_layer *own, size_t width, const gm_product *product,
                              uint8_t *flags) {
    for (size_t row = 0; row < product->rows; row++) {
        const int32_t *sums = product->sums + row * product->sum_stride;
        vfloat lanes = {0};
        for (size_t at = 0; at < width; at += LANES) {
            vint large = vf_at_most(vf_splat(LARGE_BIAS), vf_abs(vf_load(own->bias + at)));
            lanes = vf_add(lanes, vf_abs((vfloat)(vi_load(sums + at) & large)));
        }
        flags[row] |= vf_total(lanes)[0] * MOST_CANCELLATION < own->large_biases;
    }
}

// The last layer is left as sums.
static void run_layer(const call *run, const gm_rows *rows, uint32_t index, size_t first_row,
                      uint8_t *flags) {
    const float_network *network = run->network;
    const gm_layer *layer = &network->graph->layers[index];
    const float_layer *own = &network->layers[index];
    float *sums = tensor_at(run, index + 1);
    size_t stride = network->places[index + 1].stride;
    bool hidden = layer != gm_last_layer(network->graph);
    gm_product product = {
        .rows = rows->count,
        .start = {(const int32_t *)own->bias, 0},
        .sums = (int32_t *)sums,
        .sum_stride = stride,
        .rectify = hidden && !run->trace && own->large_biases == 0 &&
                   layer->function.kind == GM_RELU && layer->terms->kind == GM_TERM_DENSE,
    };
    // A dense term is the first, and goes last so that it can apply a ReLU.
    for (uint32_t term = layer->term_count; term-- > 0;) {
        if (layer->terms[term].kind == GM_TERM_DENSE)
            add_dense(run, rows, layer->terms[term].source, own, product);
        else
            add_diagonal(run, rows, layer->terms[term].source, own->diagonals[term], &product);
        product.start = (gm_words){product.sums, stride};
    }
    if (own->large_biases > 0)
        flag_cancellation(own, layer->width, &product, flags);
    for (size_t row = 0; run->trace && row < rows->count; row++)
        memcpy(run->trace[index] + (first_row + row) * layer->width, sums + row * stride,
               layer->width * sizeof *sums);
    if (hidden && !product.rectify)
        gm_apply_function(&layer->function, (vfloat *)sums, rows->count * stride / LANES);
}

static void load_input_columns(const call *run, const gm_rows *rows) {
    for (size_t first = 0; first < rows->columns; first += MOST_CHUNK_WORDS) {
        size_t count = GM_MIN((size_t)MOST_CHUNK_WORDS, rows->columns - first);
        gm_words chunk = read_chunk(run, rows, 0, first, count);
        gm_columns columns =
            gm_columns_at(tensor_at(run, 0) + first * COLUMN_ROWS, COLUMN_ROWS, count);
        gm_load_columns(chunk.at, chunk.stride * sizeof(float), count * sizeof(float), &columns);
    }
}

static void run_columns(const call *run, uint32_t index, gm_fetch_cursor *ahead) {
    const gm_graph *graph = run->network->graph;
    const gm_layer *layer = &graph->layers[index];
    const float_layer *own = &run->network->layers[index];
    vfloat *sums = (vfloat *)tensor_at(run, index + 1);
    bool hidden = layer != gm_last_layer(graph);
    bool rectify = hidden && layer->function.kind == GM_RELU && layer->term_count == 1 &&
                   own->column_matrix.weights;
    for (uint32_t term = 0; term < layer->term_count; term++) {
        const vfloat *source = (const vfloat *)tensor_at(run, layer->terms[term].source);
        if (layer->terms[term].kind == GM_TERM_DENSE) {
            gm_multiply_columns(&(gm_column_product){&own->column_matrix, (const vint *)source,
                                                     (const int32_t *)own->bias, (vint *)sums,
                                                     rectify, ahead});
            continue;
        }
        for (size_t output = 0; output < layer->width; output++) {
            vfloat weight = vf_splat(own->diagonals[term][output]),
                   bias = vf_splat(own->bias[output]);
            for (size_t at = output * COLUMN_STRIPS; at < (output + 1) * COLUMN_STRIPS; at++)
                sums[at] = vf_fma(source[at], weight, term ? sums[at] : bias);
        }
    }
    if (hidden && !rectify)
        gm_apply_function(&layer->function, sums, layer->width * COLUMN_STRIPS);
}

static void rank_columns(const gm_columns *sums, int32_t *labels) {
    for (size_t strip = 0; strip < sums->strips; strip++) {
        const vfloat *column = (const vfloat *)sums->at + strip;
        vfloat best = *column;
        vint winner = vf_less(vf_splat(0), best) & (int32_t)(sums->width == 1);
        for (size_t output = 1; output < sums->width; output++) {
            vfloat sum = column[output * sums->strips];
            winner = vi_select(vf_less(best, sum), vi_splat((int32_t)output), winner);
            best = vf_max(best, sum);
        }
        vi_store_first(labels + strip * LANES, winner, gm_strip_rows(sums, strip));
    }
}

static int32_t rank_row(vfloat *sums, size_t width) {
    gm_pad_row(sums, width, -INFINITY);
    vfloat largest = *sums;
    for (size_t at = 1; at * LANES < width; at++)
        largest = vf_max(largest, sums[at]);
    largest = vf_largest(largest);
    for (size_t first = 0; first < width; first += LANES) {
        unsigned winners = vi_sign_bits(vf_equal(sums[first / LANES], largest));
        if (winners)
            return (int32_t)first + __builtin_ctz(winners);
    }
    return 0;
}

static void finish_rows(const float_network *network, vfloat *sums, size_t stride, size_t rows,
                        const gm_outputs *outputs) {
    size_t width = gm_graph_outputs(network->graph);
    for (size_t row = 0; row < rows; row++) {
        outputs->flags[row] |= !gm_row_is_finite(sums + row * stride, width);
        if (outputs->labels)
            outputs->labels[row] = rank_row(sums + row * stride, width);
    }
    if (outputs->values)
        gm_finish_rows(network->graph, network->maps_outputs, sums, stride, rows, outputs->values,
                       outputs->flags);
}

static void finish_plainly(const gm_graph *graph, const float *sums, size_t step,
                           const gm_outputs *outputs, size_t row, double *values) {
    bool finite = true;
    for (size_t output = 0; output < gm_graph_outputs(graph); output++) {
        values[output] = sums[output * step];
        finite &= isfinite(values[output]) != 0;
    }
    double gap = 0;
    gm_outputs_store(graph, outputs, row, gm_graph_finish(graph, values, &gap), values);
    for (size_t output = 0; output < gm_graph_outputs(graph); output++)
        finite &=
            isfinite(graph->value_type == GM_FLOAT64 ? values[output] : (float)values[output]) != 0;
    outputs->flags[row] |= !finite;
}

static void run_batch(const void *context, const gm_rows *rows, const gm_outputs *outputs,
                      size_t first_row) {
    const call *run = context;
    const float_network *network = run->network;
    const gm_graph *graph = network->graph;
    bool by_columns = network->by_columns && rows->count == COLUMN_ROWS && !run->trace;
    memset(outputs->flags, 0, rows->count);
    if (by_columns) {
        gm_fetch_cursor ahead = gm_fetch_next_batch(rows, network->column_steps);
        load_input_columns(run, rows);
        for (uint32_t index = 0; index < graph->layer_count; index++)
            run_columns(run, index, &ahead);
    } else {
        for (uint32_t index = 0; index < graph->layer_count; index++)
            run_layer(run, rows, index, first_row, outputs->flags);
    }

    float *sums = tensor_at(run, graph->layer_count);
    size_t stride = network->places[graph->layer_count].stride, width = gm_graph_outputs(graph);
    void *ending = run->scratch + network->ending;
    if (outputs->labels && !network->ranks_by_sums) {
        for (size_t row = 0; row < rows->count; row++)
            finish_plainly(graph, sums + row * (by_columns ? 1 : stride),
                           by_columns ? COLUMN_ROWS : 1, outputs, row, ending);
        return;
    }
    if (width > GM_MOST_COLUMNS) {
        finish_rows(network, (vfloat *)sums, stride / LANES, rows->count, outputs);
        return;
    }
    gm_columns columns = gm_columns_at(by_columns ? sums : ending, rows->count, width);
    if (!by_columns)
        gm_load_columns(sums, stride * sizeof *sums, stride * sizeof *sums, &columns);
    gm_flag_not_finite(&columns, outputs->flags);
    if (outputs->labels)
        rank_columns(&columns, outputs->labels);
    if (outputs->values)
        gm_finish_values(graph, network->maps_outputs, &columns, outputs->values, outputs->flags);
}

static size_t trace_network(const gm_kernel *kernel, const gm_rows *rows, const gm_outputs *outputs,
                            float *const *sums, void *scratch) {
    const float_network *network = (const float_network *)kernel;
    char *memory = scratch;
    call run = {network, memory, sums, (float *)(memory + network->chunk),
                (uint8_t *)memory + network->lists};
    return gm_run_batches(network->graph, network->batch_rows, rows, outputs, run_batch, &run);
}

static size_t run_network(const gm_kernel *kernel, const gm_rows *rows, const gm_outputs *outputs,
                          void *scratch) {
    return trace_network(kernel, rows, outputs, NULL, scratch);
}

static void free_network(gm_kernel *kernel) {
    float_network *network = (float_network *)kernel;
    for (uint32_t index = 0; network->layers && index < network->graph->layer_count; index++) {
        free(network->layers[index].matrix.pieces);
        free(network->layers[index].dots.weights);
        free(network->layers[index].column_matrix.weights);
        free(network->layers[index].bias);
        for (size_t term = 0; term < GM_MAX_TERMS; term++)
            free(network->layers[index].diagonals[term]);
    }
    free(network->layers);
    free(network->places);
    free(network->input.offset_high);
    free(network);
}

static gm_status copy_padded(const double *values, size_t count, float **floats) {
    *floats = gm_alloc(gm_round_up(count, LANES), sizeof **floats);
    if (!*floats)
        return GM_OUT_OF_MEMORY();
    for (size_t index = 0; index < count; index++)
        (*floats)[index] = (float)values[index];
    return GM_OK;
}

static float add_up_large_biases(const gm_layer *layer) {
    float total = 0;
    for (size_t output = 0; output < layer->width; output++) {
        float size = fabsf((float)layer->bias[output]);
        total += size >= LARGE_BIAS ? size : 0;
    }
    return total;
}

static gm_status prepare_layer(float_network *network, const gm_layer *layer, float_layer *own) {
    for (uint32_t index = 0; index < layer->term_count; index++) {
        const gm_term *term = &layer->terms[index];
        size_t inputs = gm_tensor_width(network->graph, term->source);
        if (term->kind == GM_TERM_DIAGONAL) {
            GM_TRY(copy_padded(term->weights, layer->width, &own->diagonals[index]));
            continue;
        }
        if (gm_dots_pay(layer->width, inputs))
            GM_TRY(gm_dot_matrix_create(term->weights, layer->width, inputs, &own->dots));
        else
            GM_TRY(
                gm_matrix_create(GM_WORD_FLOAT, term->weights, layer->width, inputs, &own->matrix));
        if (network->by_columns)
            GM_TRY(gm_column_matrix_create(GM_WORD_FLOAT, term->weights, layer->width, inputs,
                                           &own->column_matrix));
        network->column_steps += gm_column_steps(&own->column_matrix);
    }
    return copy_padded(layer->bias, layer->width, &own->bias);
}

// Whether most of the weights are in layers that can be cut into bands.
static bool is_mostly_wide(const float_network *network) {
    uint64_t wide = 0;
    for (uint32_t index = 0; index < network->graph->layer_count; index++) {
        const gm_matrix *matrix = &network->layers[index].matrix;
        if (can_share(matrix))
            wide += (uint64_t)matrix->words * network->graph->layers[index].width;
    }
    return 2 * wide > gm_graph_weights(network->graph);
}

static gm_status prepare_network(const gm_graph *graph, float_network *network) {
    network->by_columns = !network->keeps_rows_apart && gm_columns_pay(graph, GM_WORD_FLOAT, 1);
    network->layers = gm_alloc(graph->layer_count, sizeof *network->layers);
    if (!network->layers)
        return GM_OUT_OF_MEMORY();
    for (uint32_t index = 0; index < graph->layer_count; index++) {
        network->layers[index].large_biases = add_up_large_biases(&graph->layers[index]);
        network->by_columns &= network->layers[index].large_biases == 0;
    }
    for (uint32_t index = 0; index < graph->layer_count; index++)
        GM_TRY(prepare_layer(network, &graph->layers[index], &network->layers[index]));
    GM_TRY(gm_float_input_create(graph, &network->input));
    size_t row_values = 0, width = gm_graph_outputs(graph);
    GM_TRY(gm_place_tensors(graph, network->by_columns ? 0 : 1, graph->layer_count, LANES,
                            &network->places, &row_values));
    network->ranks_by_sums = gm_graph_ranks_by_sums(graph);
    network->maps_outputs = !gm_feature_map_is_identity(&graph->output, width);

    size_t rows = network->by_columns ? COLUMN_ROWS
                                      : gm_batch_rows(gm_graph_weights(graph) * sizeof(float),
                                                      row_values * sizeof(float));
    network->batch_rows = rows;
    network->base.kernel.block_rows = gm_block_rows(graph, rows);
    if (gm_graph_weights(graph) * sizeof(float) > SHARED_WEIGHT_BYTES && is_mostly_wide(network))
        network->base.kernel.shared_rows = GM_MIN(rows, (size_t)SHARED_ROWS);
    size_t *bytes = &network->base.kernel.scratch_bytes;
    network->tensors = gm_reserve_scratch(bytes, rows * row_values * sizeof(float));
    network->chunk = gm_reserve_scratch(bytes, 2 * rows * MOST_CHUNK_WORDS * sizeof(float));
    network->lists = gm_reserve_scratch(bytes, rows * LIST_BYTES);
    network->ending = gm_reserve_scratch(bytes, gm_ending_bytes(rows, width));
    return GM_OK;
}

gm_status GM_ISA_SYMBOL(gm_float_network_create)(const gm_graph *graph, bool keeps_rows_apart,
                                                 gm_kernel **kernel) {
    float_network *network = gm_alloc(1, sizeof *network);
    if (!network)
        return GM_OUT_OF_MEMORY();
    network->base = (gm_traced_kernel){{.run = run_network, .free = free_network}, trace_network};
    network->graph = graph;
    network->keeps_rows_apart = keeps_rows_apart;
    gm_status status = prepare_network(graph, network);
    if (status == GM_OK)
        *kernel = &network->base.kernel;
    else
        free_network(&network->base.kernel);
    return status;
}
