// SPDX-License-Identifier: Apache-2.0
// What a perceptron is taught in one call, and the order in which every device gets its rows.
#pragma once

#include "learn/perceptron_program.h"

// A row's inputs are (value - offset) * gain, and then `one`.
typedef struct gm_lesson {
    gm_rows rows;
    const int32_t *labels;
    const double *offset, *gain;
    double one;
    uint32_t outputs;
    uint32_t first_class;     // of output 0
    gm_train_options options; // with the defaults filled in, and a batch of at most all rows
} gm_lesson;

// Rows of consecutive places in the order. Places count on from epoch to epoch.
typedef struct gm_turn {
    const size_t *rows;
    size_t count;
    size_t first_place; // within its epoch
} gm_turn;

// Says for one row after another whether it ends a batch. An epoch's last row always does.
typedef struct gm_batches {
    size_t in_batch, in_epoch; // rows left
} gm_batches;

static inline gm_batches gm_batches_from(const gm_lesson *lesson, size_t place) {
    place %= lesson->rows.count;
    return (gm_batches){lesson->options.batch - place % lesson->options.batch,
                        lesson->rows.count - place};
}

static inline bool gm_batches_next(const gm_lesson *lesson, gm_batches *left) {
    bool ends_epoch = --left->in_epoch == 0, ends_batch = --left->in_batch == 0 || ends_epoch;
    left->in_epoch = ends_epoch ? lesson->rows.count : left->in_epoch;
    left->in_batch = ends_batch ? lesson->options.batch : left->in_batch;
    return ends_batch;
}

typedef gm_status gm_turn_taker(void *context, const gm_turn *turn);

// Goes through every epoch in turns of at most `most_rows`, the same way each time. Progress is
// reported as this part of so many.
gm_status gm_lesson_walk(const gm_lesson *lesson, size_t most_rows, unsigned part, unsigned parts,
                         gm_turn_taker *take, void *context);

// Weights are [output][input], the bias last: doubles, or with a program its 64-bit integers.
typedef struct gm_learnt {
    void *weights;
    double loss; // of the last batch, added over its rows and the outputs
    bool overflowed;
} gm_learnt;

typedef struct gm_engine gm_engine;

// Without a program, the processor trains in float64.
gm_status gm_processor_learn(const gm_lesson *lesson, const gm_perceptron_program *program,
                             gm_learnt *learnt);
gm_status gm_engine_learn(gm_engine *engine, const gm_lesson *lesson,
                          const gm_perceptron_program *program, gm_learnt *learnt,
                          gm_report *report);
