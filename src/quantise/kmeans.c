// SPDX-License-Identifier: Apache-2.0
// Chooses a K-means program. Every form gives exact labels on the rows that it does not flag, so
// the search only trades the width of a row on the link against the share of rows that are redone.
#include "quantise/kmeans.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/kernel.h"
#include "quantise/centroids.h"

#include <math.h>
#include <stdatomic.h>

// The share of flagged rows that ends the search below 16 bits.
#define NARROW_SHARE 0.005

enum {
    // Trials take odd counts, and so other rows than the survey did.
    FIRST_TRIAL_ROWS = 257,
    LAST_TRIAL_ROWS = 4097,
    MEASURED_ROWS = 65537,
    ROWS_WORTH_NARROWING = 16384, // by rounding, which seldom works
    FOUR_PASS_BITS = 22,
    FEW_COLUMNS = 32, // more leave the weights too few bits beside codes of the full width
};

typedef struct search {
    const gm_graph *graph;
    const gm_rows *rows;
    const gm_quantise_options *options;
    bool *repeats;
    gm_survey surveys[GM_TRIM_WILD + 1];
    gm_program *best;
} search;

typedef struct trial {
    const gm_kernel *kernel;
    gm_rows sample;
    size_t block_rows, worker_bytes;
    char *memory; // each worker's scratch, labels and flags
    atomic_size_t flagged;
} trial;

static void try_block(void *context, size_t block, unsigned worker) {
    trial *job = context;
    size_t first = block * job->block_rows;
    gm_rows rows =
        gm_rows_slice(&job->sample, first, GM_MIN(job->block_rows, job->sample.count - first));
    char *scratch = job->memory + worker * job->worker_bytes;
    int32_t *labels = (int32_t *)(scratch + gm_round_up(job->kernel->scratch_bytes, GM_CACHE_LINE));
    gm_outputs outputs = {.labels = labels, .flags = (uint8_t *)(labels + job->block_rows)};
    job->flagged += job->kernel->run(job->kernel, &rows, &outputs, scratch);
}

static gm_status count_flags(const gm_kernel *kernel, const gm_rows *rows, size_t count,
                             size_t *flagged) {
    trial job = {.kernel = kernel, .block_rows = GM_MIN(kernel->block_rows, count)};
    GM_TRY(gm_rows_sample(rows, count, &job.sample));
    size_t blocks = gm_divide_up(count, job.block_rows);
    job.worker_bytes = gm_round_up(kernel->scratch_bytes, GM_CACHE_LINE) +
                       gm_round_up(job.block_rows * (sizeof(int32_t) + 1), GM_CACHE_LINE);
    job.memory = gm_alloc(blocks > 1 ? gm_pool_size() : 1, job.worker_bytes);
    gm_status status = job.memory ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK)
        gm_pool_run(blocks, try_block, &job);
    *flagged = job.flagged;
    free(job.memory);
    free((void *)job.sample.data);
    return status;
}

gm_status gm_kmeans_measure(gm_program *program, const gm_rows *rows,
                            const gm_quantise_options *options, double enough) {
    gm_kernel *kernel = NULL;
    GM_TRY((rows->count <= GM_BRIEF_ROWS ? gm_brief_int_kmeans_create
                                         : gm_int_kmeans_create)(program, gm_isa_best(), &kernel));
    bool in_call = options->for_one_call;
    size_t most = gm_sample_size(rows, in_call ? LAST_TRIAL_ROWS : MEASURED_ROWS);
    gm_status status = GM_OK;
    for (size_t count = FIRST_TRIAL_ROWS; status == GM_OK; count = 4 * count - 3) {
        size_t flagged = 0;
        count = GM_MIN(count, most);
        status = count_flags(kernel, rows, count, &flagged);
        double noise = 2 * sqrt((double)flagged + 1), allowed = enough * (double)count;
        program->measured = (gm_calibration_result){
            .rows = count,
            .tolerance = options->tolerance,
            .label_agreement = 1,
            .redone_share = (double)flagged / (double)count,
        };
        if (count == most || (in_call && (double)flagged + noise < 1.6 * allowed) ||
            (double)flagged - noise > (in_call ? allowed : (double)count / 10))
            break;
    }
    gm_kernel_free(kernel);
    return status;
}

static double best_share(const search *state) {
    return state->best ? state->best->measured.redone_share : INFINITY;
}

// Does nothing where the best so far is good enough beside a form of this width.
static gm_status try_form(search *state, gm_trim trim, gm_kmeans_form form) {
    double enough = form.bits < 16 ? NARROW_SHARE : GM_ENOUGH_SHARE;
    bool narrower = state->best && form.bits < state->best->input.bits && form.bits < 16;
    bool after_narrow = state->best && state->best->input.bits < 16 && form.bits == 16;
    if (form.bits < state->options->bits ||
        (!narrower && best_share(state) <= (after_narrow ? NARROW_SHARE : enough)))
        return GM_OK;
    gm_program *program = NULL;
    GM_TRY(gm_kmeans_make_program(state->graph, state->repeats, &state->surveys[trim], form,
                                  &program));
    gm_status status = gm_kmeans_measure(program, state->rows, state->options, enough);
    double share = program->measured.redone_share;
    if (status == GM_OK &&
        (narrower ? share <= enough : share < GM_WORTHWHILE * best_share(state))) {
        gm_program *beaten = state->best;
        state->best = program;
        program = beaten;
    }
    gm_program_free(program);
    return status;
}

static gm_status try_up_to_16_bits(search *state, gm_trim trim) {
    uint32_t lossless_bits = gm_lossless_bits(state->graph, &state->surveys[trim]);
    for (uint32_t bits = trim == GM_TRIM_NOTHING ? 4 : 16; bits <= 16; bits *= 2)
        if (bits >= lossless_bits)
            GM_TRY(try_form(state, trim, (gm_kmeans_form){.bits = bits, .lossless = true}));
    return try_form(state, trim, (gm_kmeans_form){.bits = 16});
}

// Half the bits flag many times the rows, so they are tried only where next to none were flagged.
static gm_status try_rounding_to_fewer_bits(search *state) {
    if (state->options->for_one_call && state->rows->count < ROWS_WORTH_NARROWING)
        return GM_OK;
    for (uint32_t bits = 8; bits >= 4 && state->best->input.bits == 2 * bits; bits /= 2)
        if (best_share(state) < NARROW_SHARE / 16 && !(bits == 4 && state->best->input.lossless))
            GM_TRY(try_form(state, GM_TRIM_NOTHING, (gm_kmeans_form){.bits = bits}));
    return GM_OK;
}

static gm_status try_halves(search *state, gm_trim trim) {
    uint32_t bits = GM_MAX_HALVES_BITS - (state->graph->inputs > FEW_COLUMNS ? 2 : 0);
    GM_TRY(try_form(state, trim, (gm_kmeans_form){.bits = bits, .drops_low_product = true}));
    // Four passes keep what is in the low halves: ties, and usual values beside sentinels.
    bits = gm_lossless_bits(state->graph, &state->surveys[trim]);
    if (bits <= GM_MOST_LOSSLESS_BITS)
        GM_TRY(try_form(state, trim, (gm_kmeans_form){.bits = GM_MAX(bits, 17), .lossless = true}));
    return try_form(state, trim, (gm_kmeans_form){.bits = FOUR_PASS_BITS});
}

static gm_status survey(search *state, gm_trim trim) {
    GM_TRY(gm_survey_rows(state->graph, state->rows, state->options->for_one_call, trim,
                          &state->surveys[trim]));
    state->surveys[trim].complete &= !state->options->expects_others;
    return GM_OK;
}

// Surveys the rows again, and says whether this trim narrows them enough to try.
static gm_status trim_rows(search *state, gm_trim trim, bool *narrows) {
    *narrows = false;
    if (best_share(state) <= GM_ENOUGH_SHARE)
        return GM_OK;
    GM_TRY(survey(state, trim));
    *narrows = gm_widest_range(state->graph, &state->surveys[trim]) <
               gm_widest_range(state->graph, &state->surveys[trim - 1]) / 2;
    return GM_OK;
}

static gm_status find_best(search *state) {
    GM_TRY(gm_centroids_find_repeats(state->graph, state->repeats));
    GM_TRY(survey(state, GM_TRIM_NOTHING));
    GM_TRY(try_up_to_16_bits(state, GM_TRIM_NOTHING));
    GM_TRY(try_rounding_to_fewer_bits(state));

    bool without_rarest = false, without_wild = false;
    GM_TRY(trim_rows(state, GM_TRIM_RAREST, &without_rarest));
    if (without_rarest)
        GM_TRY(try_up_to_16_bits(state, GM_TRIM_RAREST));
    GM_TRY(try_halves(state, GM_TRIM_NOTHING));
    if (without_rarest)
        GM_TRY(try_halves(state, GM_TRIM_RAREST));
    GM_TRY(trim_rows(state, GM_TRIM_WILD, &without_wild));
    if (without_wild) {
        GM_TRY(try_up_to_16_bits(state, GM_TRIM_WILD));
        GM_TRY(try_halves(state, GM_TRIM_WILD));
    }
    return GM_OK;
}

gm_status gm_quantise_kmeans(const gm_graph *graph, const gm_rows *rows,
                             const gm_quantise_options *options, gm_program **program) {
    search state = {graph, rows, options,
                    .repeats = gm_alloc(gm_graph_outputs(graph), sizeof(bool))};
    gm_status status = state.repeats ? find_best(&state) : GM_OUT_OF_MEMORY();
    if (status == GM_OK)
        *program = state.best;
    else
        gm_program_free(state.best);
    for (size_t trim = 0; trim < GM_COUNT_OF(state.surveys); trim++)
        free(state.surveys[trim].low);
    free(state.repeats);
    return status;
}
