// SPDX-License-Identifier: Apache-2.0
// Training on cpu and emu. Outputs do not depend on each other, so threads share them out.
#include "learn/lesson.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/status.h"
#include "cpu/neurons.h"

#include <assert.h>
#include <math.h>
#include <string.h>

enum {
    TURN_ROWS = 1 << 14,
    TURN_PRODUCTS = 1 << 25, // some hundredths of a second, between reports of progress
    WEIGHT_BYTES = 8,
};

typedef struct classroom {
    const gm_neuron_kernels *kernels;
    gm_neurons **shares;
    size_t share_count;
    const gm_turn *turn;
} classroom;

static void train_share(void *context, size_t share, unsigned worker) {
    (void)worker;
    const classroom *room = context;
    room->kernels->train(room->shares[share], room->turn);
}

static gm_status take_turn(void *context, const gm_turn *turn) {
    classroom *room = context;
    room->turn = turn;
    gm_pool_run(room->share_count, train_share, room);
    return GM_OK;
}

static gm_neurons *make_share(const gm_lesson *lesson, const gm_perceptron_program *program,
                              const gm_learnt *start, size_t first, size_t end) {
    size_t inputs = lesson->rows.columns + 1, width = gm_round_up(inputs, GM_NEURON_ALIGN);
    size_t head = gm_round_up(sizeof(gm_neurons), GM_CACHE_LINE), row_bytes = width * WEIGHT_BYTES;
    size_t outputs = end - first;
    char *memory = gm_alloc(1, head + (2 * outputs + GM_NEURON_ROWS) * row_bytes);
    if (!memory)
        return NULL;
    gm_neurons *share = (gm_neurons *)memory;
    *share = (gm_neurons){lesson,
                          program,
                          (uint32_t)first,
                          (uint32_t)outputs,
                          width,
                          .weights = memory + head,
                          .settled = memory + head + outputs * row_bytes,
                          .inputs = memory + head + 2 * outputs * row_bytes};
    for (size_t output = 0; output < outputs; output++)
        memcpy((char *)share->weights + output * row_bytes,
               (const char *)start->weights + (first + output) * inputs * WEIGHT_BYTES,
               inputs * WEIGHT_BYTES);
    if (!program)
        memcpy(share->settled, share->weights, outputs * row_bytes);
    for (size_t index = 0; program && index < outputs * width; index++)
        ((int32_t *)share->settled)[index] =
            (int32_t)(((const int64_t *)share->weights)[index] >> 32);
    return share;
}

static void collect(const gm_neurons *share, gm_learnt *learnt) {
    size_t bytes = (share->lesson->rows.columns + 1) * WEIGHT_BYTES;
    for (size_t output = 0; output < share->outputs; output++)
        memcpy((char *)learnt->weights + (share->first_output + output) * bytes,
               (const char *)share->weights + output * share->width * WEIGHT_BYTES, bytes);
    learnt->loss += share->loss + ldexp((double)share->coded_loss, -GM_CURVE_BITS);
    learnt->overflowed |= share->excess >> 63;
}

gm_status gm_processor_learn(const gm_lesson *lesson, const gm_perceptron_program *program,
                             gm_learnt *learnt) {
    assert(lesson->outputs > 0);
    size_t count = GM_MIN(gm_pool_size(), lesson->outputs);
    classroom room = {gm_neuron_kernels_for(gm_isa_best()), gm_alloc(count, sizeof(gm_neurons *)),
                      .share_count = count};
    if (!room.shares)
        return GM_OUT_OF_MEMORY();
    gm_status status = GM_OK;
    for (size_t share = 0; share < count; share++) {
        room.shares[share] = make_share(lesson, program, learnt, lesson->outputs * share / count,
                                        lesson->outputs * (share + 1) / count);
        if (!room.shares[share])
            status = GM_OUT_OF_MEMORY();
    }
    size_t rows = gm_divide_up(TURN_PRODUCTS / lesson->outputs, lesson->rows.columns + 1);
    if (status == GM_OK)
        status = gm_lesson_walk(lesson, GM_MIN(rows, TURN_ROWS), 0, 1, take_turn, &room);
    for (size_t share = 0; share < count; share++) {
        if (status == GM_OK)
            collect(room.shares[share], learnt);
        free(room.shares[share]);
    }
    free(room.shares);
    return status;
}
