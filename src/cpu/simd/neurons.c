// SPDX-License-Identifier: Apache-2.0
// Up to GM_NEURON_ROWS rows of a batch go together, so that their exponentials overlap and each
// weight is loaded once for all of them.
#include "cpu/neurons.h"

#include "base/memory.h"
#include "base/rows.h"
#include "cpu/simd/vector.h"

#include <math.h>

enum {
    DOUBLES = VECTOR_BYTES / 8,
    PREFETCH_ROWS = 16,
    PREFETCH_BYTES = 1024,
};

#define READ_CASE(name, type)                                                                      \
    case name:                                                                                     \
        for (size_t column = 0; column < columns; column++) {                                      \
            type raw;                                                                              \
            memcpy(&raw, row + column * sizeof raw, sizeof raw);                                   \
            USE((double)raw);                                                                      \
        }                                                                                          \
        break;

static void survey(const gm_rows *rows, const double *restrict centre, double *restrict sums,
                   double *restrict squares, double *restrict low, double *restrict high) {
    size_t columns = rows->columns;
    for (size_t index = 0; index < rows->count; index++) {
        const char *row = gm_row_at(rows, index);
#define USE(value)                                                                                 \
    double distance = (value)-centre[column];                                                      \
    sums[column] += distance;                                                                      \
    squares[column] += distance * distance;                                                        \
    low[column] = distance < low[column] ? distance : low[column];                                 \
    high[column] = distance > high[column] ? distance : high[column]
        switch (rows->type) { GM_TYPES(READ_CASE) }
#undef USE
    }
}

static void encode(const gm_lesson *lesson, size_t index, int32_t *restrict codes) {
    const double *offset = lesson->offset, *gain = lesson->gain;
    const char *row = gm_row_at(&lesson->rows, index);
    size_t columns = lesson->rows.columns;
    // Adding and taking away this number rounds to the nearest integer.
#define USE(value)                                                                                 \
    codes[column] = (int32_t)(((value)-offset[column]) * gain[column] + 0x1.8p52 - 0x1.8p52)
    switch (lesson->rows.type) { GM_TYPES(READ_CASE) }
#undef USE
    codes[columns] = (int32_t)lesson->one;
}

INLINE void standardise(const gm_lesson *lesson, size_t index, double *restrict inputs) {
    const double *offset = lesson->offset, *gain = lesson->gain;
    const char *row = gm_row_at(&lesson->rows, index);
    size_t columns = lesson->rows.columns;
#define USE(value) inputs[column] = ((value)-offset[column]) * gain[column]
    switch (lesson->rows.type) { GM_TYPES(READ_CASE) }
#undef USE
    inputs[columns] = lesson->one;
}

// Rows of one batch, and whether the last of them ends it.
typedef struct row_block {
    size_t rows;
    int32_t labels[GM_NEURON_ROWS];
    bool ends_batch;
} row_block;

INLINE void train_floats(gm_neurons *neurons, const row_block *block, size_t rows, size_t output) {
    const gm_lesson *lesson = neurons->lesson;
    size_t width = neurons->width;
    const double *inputs = neurons->inputs;
    double *weights = (double *)neurons->weights + output * width;
    double *settled = (double *)neurons->settled + output * width;
    int32_t own_class = (int32_t)(lesson->first_class + neurons->first_output + output);

    // Eight running sums a row, whatever the vectors' width, keep the order of additions the same.
    double sums[GM_NEURON_ROWS][GM_NEURON_ALIGN];
    for (size_t part = 0; part < GM_NEURON_ALIGN; part += DOUBLES) {
        vdouble running[GM_NEURON_ROWS] = {0};
        for (size_t column = part; column < width; column += GM_NEURON_ALIGN) {
            UNROLL for (size_t row = 0; row < rows; row++) running[row] +=
                vd_load(settled + column) * vd_load(inputs + row * width + column);
        }
        UNROLL for (size_t row = 0; row < rows; row++) vd_store(sums[row] + part, running[row]);
    }
    double steps[GM_NEURON_ROWS], rate = lesson->options.rate / (double)lesson->options.batch;
    for (size_t row = 0; row < rows; row++) {
        const double *sum = sums[row];
        double z =
            ((sum[0] + sum[4]) + (sum[2] + sum[6])) + ((sum[1] + sum[5]) + (sum[3] + sum[7]));
        double value = 1 / (1 + exp(-z)), error = (block->labels[row] == own_class) - value;
        steps[row] = rate * error * (value * (1 - value));
        neurons->loss += error * error / 2;
    }
    for (size_t column = 0; column < width; column += DOUBLES) {
        vdouble weight = vd_load(weights + column);
        UNROLL for (size_t row = 0; row < rows; row++) weight +=
            steps[row] * vd_load(inputs + row * width + column);
        vd_store(weights + column, weight);
        if (block->ends_batch)
            vd_store(settled + column, weight);
    }
}

static void train_integers(gm_neurons *neurons, const row_block *block, size_t output) {
    size_t width = neurons->width;
    uint64_t *restrict weights = (uint64_t *)neurons->weights + output * width, excess = 0;
    int32_t *restrict tops = (int32_t *)neurons->settled + output * width;
    int32_t own_class = (int32_t)(neurons->lesson->first_class + neurons->first_output + output);
    int32_t steps[GM_NEURON_ROWS];
    const int32_t *restrict codes = neurons->inputs;
    for (size_t row = 0; row < block->rows; row++) {
        int64_t sum = 0;
        for (size_t column = 0; column < width; column++)
            sum += gm_perceptron_term(codes[row * width + column], tops[column]);
        steps[row] = gm_perceptron_step(neurons->program, sum, block->labels[row] == own_class,
                                        &neurons->coded_loss);
    }
    for (size_t row = 0; row < block->rows; row++)
        for (size_t column = 0; steps[row] && column < width; column++) {
            weights[column] += (uint64_t)((int64_t)steps[row] * codes[row * width + column]);
            excess |= gm_perceptron_excess(weights[column]);
        }
    for (size_t column = 0; block->ends_batch && column < width; column++)
        tops[column] = (int32_t)(weights[column] >> 32);
    neurons->excess |= excess;
}

static void train_block(gm_neurons *neurons, const row_block *block) {
    if (!neurons->batch_is_open) {
        neurons->loss = 0;
        neurons->coded_loss = 0;
    }
    neurons->batch_is_open = !block->ends_batch;
    for (size_t output = 0; output < neurons->outputs; output++)
        if (neurons->program)
            train_integers(neurons, block, output);
        else if (block->rows == GM_NEURON_ROWS)
            train_floats(neurons, block, GM_NEURON_ROWS, output);
        else if (block->rows == 4)
            train_floats(neurons, block, 4, output);
        else if (block->rows == 2)
            train_floats(neurons, block, 2, output);
        else
            train_floats(neurons, block, 1, output);
}

static void train(gm_neurons *neurons, const gm_turn *turn) {
    const gm_lesson *lesson = neurons->lesson;
    size_t row_bytes =
        GM_MIN(lesson->rows.columns * gm_type_size(lesson->rows.type), PREFETCH_BYTES);
    gm_batches left = gm_batches_from(lesson, turn->first_place);
    for (size_t index = 0; index < turn->count;) {
        size_t most = GM_MIN(GM_MIN(left.in_batch, left.in_epoch), turn->count - index);
        row_block block = {.rows = most >= GM_NEURON_ROWS ? GM_NEURON_ROWS
                                   : most >= 4            ? 4
                                   : most >= 2            ? 2
                                                          : 1};
        for (size_t row = 0; row < block.rows; row++, index++) {
            size_t ahead = turn->rows[GM_MIN(index + PREFETCH_ROWS, turn->count - 1)];
            __builtin_prefetch(lesson->labels + ahead);
            for (size_t byte = 0; byte < row_bytes; byte += GM_CACHE_LINE)
                __builtin_prefetch((const char *)gm_row_at(&lesson->rows, ahead) + byte);
            if (neurons->program)
                encode(lesson, turn->rows[index],
                       (int32_t *)neurons->inputs + row * neurons->width);
            else
                standardise(lesson, turn->rows[index],
                            (double *)neurons->inputs + row * neurons->width);
            block.labels[row] = lesson->labels[turn->rows[index]];
            block.ends_batch = gm_batches_next(lesson, &left);
        }
        train_block(neurons, &block);
    }
}

const gm_neuron_kernels GM_ISA_SYMBOL(gm_neuron_kernels) = {encode, train, survey};
