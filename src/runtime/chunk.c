// SPDX-License-Identifier: Apache-2.0
#include "runtime/chunk.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "model/evaluate.h"
#include "runtime/span.h"

#include <string.h>

enum {
    BATCH_CODES = 4096, // stay in the first cache between encoding and packing
    TASK_VALUES = 65536,
};

gm_status gm_codec_create(const gm_layout *layout, const gm_graph *graph, gm_codec *codec) {
    const gm_program *program = layout->program;
    gm_isa isa = gm_isa_best();
    size_t group_codes = (size_t)layout->group_rows * gm_code_width(program, 0);
    *codec = (gm_codec){.layout = layout,
                        .packer = gm_packer_for(isa),
                        .batch_groups = gm_divide_up(BATCH_CODES, group_codes)};
    GM_TRY(gm_encoder_create(&program->input, isa, &codec->encoder));
    if (layout->gives_scores)
        GM_TRY(gm_decoder_create(program, graph, isa, &codec->decoder));

    size_t batch_codes = layout->spills ? 0 : codec->batch_groups * group_codes + GM_PACK_OVERREAD;
    size_t decoder_bytes = codec->decoder ? gm_decoder_scratch_bytes(codec->decoder) : 0;
    codec->worker_bytes =
        gm_round_up(GM_MAX(batch_codes * sizeof(int16_t), decoder_bytes), GM_CACHE_LINE);
    codec->scratch = gm_alloc(gm_pool_size(), codec->worker_bytes);
    codec->spill_columns = gm_alloc(program->layer_count + 1, sizeof(size_t));
    if (!codec->scratch || !codec->spill_columns)
        return GM_OUT_OF_MEMORY();
    for (uint32_t tensor = 0; layout->spills && tensor < program->layer_count; tensor++)
        codec->spill_columns[tensor + 1] =
            codec->spill_columns[tensor] + gm_code_width(program, tensor);
    return GM_OK;
}

void gm_codec_release(gm_codec *codec) {
    gm_encoder_free(codec->encoder);
    gm_decoder_free(codec->decoder);
    free(codec->scratch);
    free(codec->spill_columns);
}

static size_t spill_stride(const gm_codec *codec) {
    return codec->spill_columns[codec->layout->program->layer_count];
}

static size_t output_count(const gm_codec *codec) {
    return gm_last_int_layer(codec->layout->program)->width;
}

// calloc leaves pages untouched until a call is large enough to use them.
gm_status gm_chunk_create(const gm_codec *codec, size_t ranked_rows, size_t scored_rows,
                          gm_chunk *chunk) {
    size_t rows = GM_MAX(ranked_rows, scored_rows);
    *chunk = (gm_chunk){
        .codec = codec,
        .flags = calloc(rows + 1, 1),
        .scores = calloc(scored_rows * output_count(codec) + 1, sizeof(int32_t)),
        .spilled = calloc(rows * spill_stride(codec) + GM_PACK_OVERREAD, sizeof(int16_t)),
    };
    return chunk->flags && chunk->scores && chunk->spilled ? GM_OK : GM_OUT_OF_MEMORY();
}

void gm_chunk_release(gm_chunk *chunk) {
    free(chunk->flags);
    free(chunk->scores);
    free(chunk->spilled);
}

static void encode(const gm_chunk *chunk, size_t row, size_t count, int16_t *codes, size_t stride) {
    gm_rows rows = gm_rows_slice(&chunk->job->rows, chunk->first_row + row, count);
    gm_encode(chunk->codec->encoder, &rows, codes, stride, chunk->flags + row);
}

void gm_chunk_begin(gm_chunk *chunk, gm_job *job, size_t first_row, size_t rows) {
    const gm_layout *layout = chunk->codec->layout;
    chunk->job = job;
    chunk->ranks = gm_program_ranks(layout->program, &job->outputs);
    chunk->first_row = first_row;
    chunk->rows = rows;
    if (layout->spills && !layout->is_dry) {
        GM_SPAN(GM_STAGE_PACK);
        encode(chunk, 0, rows, chunk->spilled, spill_stride(chunk->codec));
    }
}

// A range of a chunk's groups, cut into the pool's tasks.
typedef struct group_work {
    const gm_chunk *chunk;
    size_t first_group, groups, task_groups;
    void (*step)(struct group_work *work, size_t group, size_t groups, unsigned worker);
    uint8_t *payload;
    const uint8_t *reply;
    const gm_reply_tag *tag;
    atomic_bool saw_bad_label;
} group_work;

static void run_task(void *context, size_t task, unsigned worker) {
    group_work *work = context;
    size_t done = task * work->task_groups;
    work->step(work, work->first_group + done, GM_MIN(work->task_groups, work->groups - done),
               worker);
}

static void share_out(group_work *work, size_t row_values) {
    work->task_groups =
        gm_divide_up(TASK_VALUES, row_values * work->chunk->codec->layout->group_rows);
    gm_pool_run(gm_divide_up(work->groups, work->task_groups), run_task, work);
}

// The rows of these groups that exist: the chunk's last group may be short.
static size_t rows_in(const gm_chunk *chunk, size_t group, size_t groups) {
    size_t group_rows = chunk->codec->layout->group_rows;
    return GM_MIN(groups * group_rows, chunk->rows - group * group_rows);
}

static void pack_groups(group_work *work, size_t group, size_t groups, unsigned worker) {
    const gm_codec *codec = work->chunk->codec;
    const gm_layout *layout = codec->layout;
    size_t width = gm_code_width(layout->program, 0);
    int16_t *codes = (int16_t *)(codec->scratch + worker * codec->worker_bytes);
    gm_code_groups batch = {codes, width, width, 0, layout->group_rows, gm_wire_bits(layout, 0)};
    for (size_t end = group + groups; group < end; group += batch.groups) {
        batch.groups = GM_MIN(codec->batch_groups, end - group);
        size_t rows = rows_in(work->chunk, group, batch.groups);
        encode(work->chunk, group * layout->group_rows, rows, codes, width);
        for (size_t row = 0; work->chunk->blanks_flagged && row < rows; row++)
            if (work->chunk->flags[group * layout->group_rows + row])
                memset(codes + row * width, 0, width * sizeof *codes);
        memset(codes + rows * width, 0,
               (batch.groups * layout->group_rows - rows) * width * sizeof *codes);
        codec->packer->pack(&batch, work->payload + (group - work->first_group) * width *
                                                        gm_column_bytes(layout, 0));
    }
}

void gm_chunk_pack_rows(const gm_chunk *chunk, size_t first_group, size_t groups,
                        uint8_t *payload) {
    GM_SPAN(GM_STAGE_PACK);
    group_work work = {chunk, first_group, groups, .step = pack_groups};
    work.payload = payload;
    share_out(&work, gm_code_width(chunk->codec->layout->program, 0));
}

void gm_chunk_pack_spilled(const gm_chunk *chunk, uint32_t tensor, size_t group,
                           uint32_t first_column, uint32_t columns, uint8_t *payload) {
    GM_SPAN(GM_STAGE_PACK);
    const gm_codec *codec = chunk->codec;
    const gm_layout *layout = codec->layout;
    size_t stride = spill_stride(codec);
    const int16_t *codes = chunk->spilled + group * layout->group_rows * stride +
                           codec->spill_columns[tensor] + first_column;
    gm_code_groups part = {
        codes, stride, columns, 1, layout->group_rows, gm_wire_bits(layout, tensor)};
    codec->packer->pack(&part, payload);
}

static void unpack_labels(group_work *work, size_t group, size_t groups, unsigned worker) {
    (void)worker;
    const gm_chunk *chunk = work->chunk;
    const gm_layout *layout = chunk->codec->layout;
    unsigned bytes_log2 = gm_label_bytes_log2(layout->program);
    size_t row = group * layout->group_rows;
    uint32_t largest = chunk->codec->packer->unpack_labels(
        work->reply + (((group - work->first_group) * layout->group_rows) << bytes_log2),
        bytes_log2, rows_in(chunk, group, groups),
        chunk->job->outputs.labels + chunk->first_row + row, chunk->flags + row);
    if (largest >= output_count(chunk->codec))
        work->saw_bad_label = true;
}

// The last layer's scores, or a hidden layer's codes, as [group][output][row] of {value, flag}.
static void unpack_values(group_work *work, size_t group, size_t groups, unsigned worker) {
    (void)worker;
    const gm_chunk *chunk = work->chunk;
    const gm_codec *codec = chunk->codec;
    const gm_program *program = codec->layout->program;
    const gm_reply_tag *tag = work->tag;
    size_t group_rows = codec->layout->group_rows;
    size_t first = group * group_rows, end = first + rows_in(chunk, group, groups);
    for (size_t row = first; row < end; row++) {
        const int32_t *entry = (const int32_t *)work->reply + row % group_rows +
                               (row / group_rows - work->first_group) * tag->outputs * group_rows;
        int32_t flags = 0;
        if (tag->layer + 1 == program->layer_count) {
            int32_t *scores = chunk->scores + row * output_count(codec) + tag->first_output;
            for (size_t output = 0; output < tag->outputs; output++, entry += group_rows) {
                scores[output] = *entry >> 1;
                flags |= *entry;
            }
        } else {
            int16_t *codes = chunk->spilled + row * spill_stride(codec) +
                             codec->spill_columns[tag->layer + 1] + tag->first_output;
            for (size_t output = 0; output < tag->outputs; output++, entry += group_rows) {
                codes[output] = (int16_t)((int16_t)(*entry >> 1) >> (16 - program->bits));
                flags |= *entry;
            }
        }
        chunk->flags[row] |= flags & 1;
    }
}

static void decode_groups(group_work *work, size_t group, size_t groups, unsigned worker) {
    const gm_chunk *chunk = work->chunk;
    const gm_codec *codec = chunk->codec;
    size_t row = group * codec->layout->group_rows;
    gm_outputs outputs =
        gm_outputs_from(chunk->job->graph, &chunk->job->outputs, chunk->first_row + row);
    outputs.flags = chunk->flags + row;
    gm_decode(codec->decoder, chunk->scores + row * output_count(codec),
              rows_in(chunk, group, groups), &outputs,
              codec->scratch + worker * codec->worker_bytes);
}

static void settle_groups(group_work *work, size_t group, size_t groups, unsigned worker) {
    const gm_chunk *chunk = work->chunk;
    size_t row = group * chunk->codec->layout->group_rows;
    gm_job_settle(chunk->job, worker, chunk->first_row + row, rows_in(chunk, group, groups),
                  chunk->flags + row);
}

static void finish_chunk(const gm_chunk *chunk) {
    const gm_layout *layout = chunk->codec->layout;
    group_work work = {chunk, 0, gm_divide_up(chunk->rows, layout->group_rows),
                       .step = decode_groups};
    if (!chunk->ranks)
        share_out(&work, output_count(chunk->codec));
    if (!memchr(chunk->flags, 1, chunk->rows))
        return;
    GM_SPAN(GM_STAGE_REDO);
    work.step = settle_groups;
    // Up to a row in fifty is computed again, and a step is 64 multiplications.
    share_out(&work, (size_t)GM_MIN(layout->group_steps, TASK_VALUES));
}

gm_status gm_chunk_read_reply(const gm_reply_tag *tag, const gm_packet_header *header,
                              const uint8_t *payload) {
    (void)header;
    const gm_chunk *chunk = tag->context;
    const gm_layout *layout = chunk->codec->layout;
    if (layout->is_dry)
        return GM_OK;
    bool labels = chunk->ranks && tag->layer + 1 == layout->program->layer_count;
    group_work work = {chunk,
                       tag->first_group,
                       tag->groups,
                       .step = labels ? unpack_labels : unpack_values,
                       .reply = payload,
                       .tag = tag};
    share_out(&work, labels ? 1 : tag->outputs);
    if (work.saw_bad_label)
        return GM_FAIL(GM_ERROR_DEVICE, "the engine answered with a class that the model lacks");
    if (tag->ends_chunk)
        finish_chunk(chunk);
    return GM_OK;
}
