// SPDX-License-Identifier: Apache-2.0
// The host's side of a chunk of rows: packing them for the engine, and turning its replies into
// the job's outputs. All of it runs on the thread pool.
#pragma once

#include "cpu/decode.h"
#include "cpu/encode.h"
#include "cpu/pack.h"
#include "runtime/job.h"
#include "runtime/layout.h"

// What all of a plan's chunks share.
typedef struct gm_codec {
    const gm_layout *layout;
    gm_encoder *encoder;
    gm_decoder *decoder; // NULL for K-means
    const gm_packer *packer;
    size_t batch_groups; // that a worker encodes at a time
    size_t worker_bytes;
    char *scratch;
    size_t *spill_columns; // where each tensor starts in a spilled row, and then that row's length
} gm_codec;

typedef struct gm_chunk {
    const gm_codec *codec;
    gm_job *job;
    bool ranks;          // the engine returns labels, not scores
    bool blanks_flagged; // a row that the encoder flags goes as zeros, and so adds to no sum
    size_t first_row, rows;
    uint8_t *flags;
    int32_t *scores;  // [row][output]
    int16_t *spilled; // [row][every tensor], in whole groups
} gm_chunk;

gm_status gm_codec_create(const gm_layout *layout, const gm_graph *graph, gm_codec *codec);
void gm_codec_release(gm_codec *codec);

// Room for so many rows, in whole groups, with labels and with scores.
gm_status gm_chunk_create(const gm_codec *codec, size_t ranked_rows, size_t scored_rows,
                          gm_chunk *chunk);
void gm_chunk_release(gm_chunk *chunk);

void gm_chunk_begin(gm_chunk *chunk, gm_job *job, size_t first_row, size_t rows);

// Encodes and packs these groups of the job's rows.
void gm_chunk_pack_rows(const gm_chunk *chunk, size_t first_group, size_t groups, uint8_t *payload);
// Packs part of one group of a spilled tensor.
void gm_chunk_pack_spilled(const gm_chunk *chunk, uint32_t tensor, size_t group,
                           uint32_t first_column, uint32_t columns, uint8_t *payload);

// For a reply whose tag has the chunk as its context.
gm_reply_reader gm_chunk_read_reply;
