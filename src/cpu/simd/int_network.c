// SPDX-License-Identifier: Apache-2.0
// A network's integer program, a batch of rows at a time: encode, sum and requantise each layer,
// then rank or decode.
#include "base/rows.h"
#include "base/status.h"
#include "cpu/decoder.h"
#include "cpu/network.h"
#include "cpu/simd/finish.h"
#include "cpu/simd/int_input.h"

#define decode GM_ISA_SYMBOL(gm_decode_batch)

typedef struct int_network {
    gm_kernel kernel;
    const gm_program *program;
    const gm_graph *graph;
    gm_int_input input;
    gm_decoder *decoder;
    gm_packed_layer *layers;
    gm_tensor_place *places;
    bool by_columns; // for whole batches
    size_t batch_rows, column_steps;
    size_t encoded, tensors, low, high, operand, lists, partial, ending; // offsets in the scratch
} int_network;

typedef struct call {
    const int_network *network;
    char *scratch;
} call;

static gm_codes codes_of(const call *run, uint32_t tensor) {
    const int_network *network = run->network;
    gm_tensor_place place = network->places[tensor];
    int16_t *tensors = (int16_t *)(run->scratch + network->tensors);
    return (gm_codes){tensors + place.offset * network->batch_rows, place.stride};
}

static void find_sources(const call *run, const gm_int_layer *layer, gm_codes *sources) {
    for (uint32_t term = 0; term < layer->term_count; term++)
        sources[term] = codes_of(run, layer->terms[term].source);
}

static void rank_rows(const gm_program *program, const gm_sums *sums, const gm_outputs *outputs) {
    for (size_t row = 0; row < sums->rows; row++) {
        int64_t best = INT64_MIN, runner_up = INT64_MIN;
        uint32_t winner = 0;
        for (uint32_t output = 0; output < gm_last_int_layer(program)->width; output++) {
            size_t at = row * sums->stride + output * sums->step;
            int64_t sum = sums->low[at] + (sums->high ? (int64_t)sums->high[at] * 65536 : 0);
            int64_t loser = GM_MIN(sum, best);
            runner_up = GM_MAX(runner_up, loser);
            winner = sum > best ? output : winner;
            best = GM_MAX(best, sum);
        }
        if (outputs->labels)
            outputs->labels[row] = (int32_t)winner;
        outputs->flags[row] |= best - runner_up < program->margins[winner];
    }
}

static void rank_columns(const uint32_t *margins, const gm_columns *sums,
                         const gm_outputs *outputs) {
    for (size_t strip = 0; strip < sums->strips; strip++) {
        vint best = sums->at[strip], runner_up = vi_splat(INT32_MIN);
        vint winner = vi_splat(0), margin = vi_splat((int32_t)margins[0]);
        for (size_t output = 1; output < sums->width; output++) {
            vint sum = sums->at[output * sums->strips + strip], wins = sum > best;
            runner_up = vi_max(runner_up, vi_min(sum, best));
            best = vi_max(best, sum);
            winner = vi_select(wins, vi_splat((int32_t)output), winner);
            margin = vi_select(wins, vi_splat((int32_t)margins[output]), margin);
        }
        if (outputs->labels)
            vi_store_first(outputs->labels + strip * LANES, winner, gm_strip_rows(sums, strip));
        vint gap = (vint)((vuint)best - (vuint)runner_up);
        gm_flag_strip(sums, strip, vi_sign_bits(gap < margin), outputs->flags);
    }
}

static void finish_rows(const call *run, const gm_sums *sums, const gm_outputs *outputs) {
    const int_network *network = run->network;
    const gm_program *program = network->program;
    size_t width = gm_last_int_layer(program)->width;
    void *ending = run->scratch + network->ending;
    if (!gm_program_ranks(program, outputs)) {
        gm_shift_scores(width, network->layers[program->layer_count - 1].shifts, sums);
        decode(network->decoder, sums->low, sums->stride, sums->rows, outputs, ending);
    } else if (sums->high || width > GM_MOST_COLUMNS) {
        rank_rows(program, sums, outputs);
    } else {
        size_t row_bytes = sums->stride * sizeof(int32_t);
        gm_columns columns = gm_columns_at(ending, sums->rows, width);
        gm_load_columns(sums->low, row_bytes, row_bytes, &columns);
        rank_columns(program->margins, &columns, outputs);
    }
}

static void run_rows(const call *run, const gm_rows *rows, const gm_outputs *outputs) {
    const int_network *network = run->network;
    const gm_program *program = network->program;
    gm_codes codes = codes_of(run, 0);
    gm_encode_rows(&network->input, rows, codes, outputs->flags);

    gm_layer_scratch scratch = {
        .operand = (int32_t *)(run->scratch + network->operand),
        .lists = (uint8_t *)run->scratch + network->lists,
        .partial = (int32_t *)(run->scratch + network->partial),
    };
    gm_sums sums = {
        .low = (int32_t *)(run->scratch + network->low),
        .high = program->bits == 8 ? NULL : (int32_t *)(run->scratch + network->high),
        .rows = rows->count,
        .step = 1,
    };
    // The first layer fetches the next batch, so that its encoding does not wait for memory.
    gm_lookahead ahead = {0};
    if (rows->count == network->batch_rows)
        ahead = (gm_lookahead){gm_row_at(rows, rows->count), rows->stride,
                               rows->columns * gm_type_size(rows->type)};
    for (uint32_t index = 0;; index++, ahead.bytes = 0) {
        const gm_int_layer *layer = &program->layers[index];
        gm_codes sources[GM_MAX_TERMS];
        find_sources(run, layer, sources);
        sums.stride = gm_padded_stride(layer->width, CODE_LANES);
        gm_packed_layer_sum(&network->layers[index], sources, &scratch, ahead, &sums);
        if (layer == gm_last_int_layer(program))
            break;
        codes = codes_of(run, index + 1);
        gm_requantise(layer, network->layers[index].shifts, &sums, codes.at, codes.stride,
                      outputs->flags);
    }
    finish_rows(run, &sums, outputs);
}

static void finish_columns(const call *run, const gm_sums *sums, const gm_outputs *outputs) {
    const int_network *network = run->network;
    const gm_int_layer *layer = gm_last_int_layer(network->program);
    if (!gm_program_ranks(network->program, outputs)) {
        gm_shift_score_columns(layer, sums);
        decode(network->decoder, sums->low, 0, COLUMN_ROWS, outputs,
               run->scratch + network->ending);
    } else if (network->program->bits != 8) {
        rank_rows(network->program, sums, outputs);
    } else {
        gm_columns columns = gm_columns_at(sums->low, COLUMN_ROWS, layer->width);
        rank_columns(network->program->margins, &columns, outputs);
    }
}

static void run_columns(const call *run, const gm_rows *rows, const gm_outputs *outputs) {
    const int_network *network = run->network;
    const gm_program *program = network->program;
    void *operand = run->scratch + network->encoded;
    gm_fetch_cursor ahead = gm_encode_columns(&network->input, rows, network->column_steps, operand,
                                              (vint *)codes_of(run, 0).at, outputs->flags);
    int32_t *low = (int32_t *)(run->scratch + network->low);
    gm_sums sums = {low, program->bits == 8 ? NULL : low + COLUMN_ROWS, COLUMN_ROWS, 1,
                    network->layers->planes * COLUMN_ROWS};
    for (uint32_t index = 0; index < program->layer_count; index++) {
        const gm_int_layer *layer = &program->layers[index];
        gm_codes sources[GM_MAX_TERMS];
        find_sources(run, layer, sources);
        gm_packed_layer_sum_columns(&network->layers[index], sources, operand, &ahead, (vint *)low);
        if (layer != gm_last_int_layer(program))
            gm_requantise_columns(layer, &sums, (vint *)codes_of(run, index + 1).at,
                                  outputs->flags);
    }
    finish_columns(run, &sums, outputs);
}

static void run_batch(const void *context, const gm_rows *rows, const gm_outputs *outputs,
                      size_t first_row) {
    (void)first_row;
    const call *run = context;
    if (run->network->by_columns && rows->count == COLUMN_ROWS)
        run_columns(run, rows, outputs);
    else
        run_rows(run, rows, outputs);
}

static size_t run_network(const gm_kernel *kernel, const gm_rows *rows, const gm_outputs *outputs,
                          void *scratch) {
    const int_network *network = (const int_network *)kernel;
    call run = {network, scratch};
    return gm_run_batches(network->graph, network->batch_rows, rows, outputs, run_batch, &run);
}

static void free_network(gm_kernel *kernel) {
    int_network *network = (int_network *)kernel;
    for (uint32_t index = 0; network->layers && index < network->program->layer_count; index++)
        gm_packed_layer_release(&network->layers[index]);
    free(network->layers);
    free(network->places);
    gm_decoder_free(network->decoder);
    gm_int_input_release(&network->input);
    free(network);
}

static void plan_scratch(int_network *network, size_t row_codes) {
    const gm_program *program = network->program;
    size_t sum_bytes = 0;
    for (uint32_t index = 0; index < program->layer_count; index++)
        sum_bytes = GM_MAX(sum_bytes, gm_padded_stride(program->layers[index].width, CODE_LANES) *
                                          sizeof(int32_t));
    size_t high_bytes = program->bits == 8 ? 0 : sum_bytes, planes = program->bits / 8;
    size_t rows = gm_batch_rows(gm_graph_weights(network->graph) * sizeof(int16_t),
                                row_codes * sizeof(int16_t) + sum_bytes + 3 * high_bytes);
    if (network->by_columns)
        rows = COLUMN_ROWS;
    network->batch_rows = rows;
    network->kernel.block_rows = gm_block_rows(network->graph, rows);
    size_t *bytes = &network->kernel.scratch_bytes;
    if (network->by_columns)
        network->encoded =
            gm_reserve_scratch(bytes, rows * row_codes * sizeof(int16_t) + GM_CACHE_LINE);
    network->tensors = gm_reserve_scratch(bytes, rows * row_codes * sizeof(int16_t));
    network->low = gm_reserve_scratch(bytes, rows * (sum_bytes + high_bytes));
    network->high = network->low + rows * sum_bytes;
    network->partial = gm_reserve_scratch(bytes, rows * planes * high_bytes);
    network->operand =
        gm_reserve_scratch(bytes, rows * planes * MOST_CHUNK_WORDS * sizeof(int32_t));
    network->lists = gm_reserve_scratch(bytes, rows * planes * LIST_BYTES);
    network->ending =
        gm_reserve_scratch(bytes, gm_ending_bytes(rows, gm_graph_outputs(network->graph)));
}

static gm_status prepare_network(int_network *network, gm_isa isa) {
    const gm_program *program = network->program;
    network->by_columns =
        gm_columns_pay(network->graph, gm_program_word(program), program->bits / 8);
    network->layers = gm_alloc(program->layer_count, sizeof *network->layers);
    if (!network->layers)
        return GM_OUT_OF_MEMORY();
    for (uint32_t index = 0; index < program->layer_count; index++) {
        GM_TRY(
            gm_packed_layer_create(program, index, network->by_columns, &network->layers[index]));
        network->column_steps += gm_column_steps(&network->layers[index].column_matrix);
    }
    GM_TRY(gm_int_input_create(&program->input, isa, &network->input));
    GM_TRY(gm_decoder_create(program, network->graph, isa, &network->decoder));
    size_t row_codes = 0;
    GM_TRY(gm_place_tensors(network->graph, 0, program->layer_count - 1, CODE_LANES,
                            &network->places, &row_codes));
    plan_scratch(network, row_codes);
    return GM_OK;
}

gm_status GM_ISA_SYMBOL(gm_int_network_create)(const gm_program *program, const gm_graph *graph,
                                               gm_isa isa, gm_kernel **kernel) {
    int_network *network = gm_alloc(1, sizeof *network);
    if (!network)
        return GM_OUT_OF_MEMORY();
    network->kernel = (gm_kernel){.run = run_network, .free = free_network};
    network->program = program;
    network->graph = graph;
    gm_status status = prepare_network(network, isa);
    if (status == GM_OK)
        *kernel = &network->kernel;
    else
        free_network(&network->kernel);
    return status;
}
