// SPDX-License-Identifier: Apache-2.0
// Training on the engine's perceptron unit. Each unit takes as many outputs as its memory holds and
// is sent every row; further outputs take further passes. Nothing comes back until a pass ends.
#include "learn/lesson.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/status.h"
#include "cpu/neurons.h"
#include "runtime/engine.h"
#include "runtime/span.h"

#include <math.h>
#include <string.h>

enum {
    COLUMNS = GM_WIRE_PERCEPTRON_COLUMNS,
    WORD_BYTES = COLUMNS * sizeof(int32_t),
    ROW_WAIT_CYCLES = 26, // at most, for each output
    TASK_WORDS = 1 << 13,
    SIMULATED_TURN_CYCLES = 1 << 16, // so that a stop is soon seen
};

_Static_assert(sizeof(gm_curve_entry) == WORD_BYTES && GM_MAX_PERCEPTRON_CLASSES <= 1 << 16,
               "the program and the engine must agree");

typedef struct engine_pass {
    gm_engine *engine;
    const gm_lesson *lesson;
    const gm_perceptron_program *program;
    const gm_neuron_kernels *kernels;
    gm_learnt *learnt;
    size_t words, round_rows; // of a row; of a round, at most
    size_t unit_outputs, first_output;
    unsigned units; // that have outputs in this pass

    const gm_turn *turn;
    int32_t *payload;
    size_t task_rows;
} engine_pass;

static size_t first_output_of(const engine_pass *pass, unsigned unit) {
    return pass->first_output + unit * pass->unit_outputs;
}

static size_t outputs_of(const engine_pass *pass, unsigned unit) {
    return GM_MIN(pass->unit_outputs, pass->lesson->outputs - first_output_of(pass, unit));
}

static gm_status send(engine_pass *pass, unsigned unit, unsigned action, gm_packet packet,
                      void *payload) {
    gm_packet_header *header = &packet.header;
    packet.op = GM_WIRE_OP_PERCEPTRON;
    packet.tag = (gm_reply_tag){pass, .first_output = (uint32_t)first_output_of(pass, unit),
                                .outputs = (uint32_t)outputs_of(pass, unit)};
    gm_header_put(header, GM_PERCEPTRON_ACTION, action);
    gm_header_put(header, GM_PERCEPTRON_REPLY_BLOCKS,
                  gm_divide_up(packet.reply_bytes, GM_BLOCK_BYTES));
    gm_header_put(header, GM_PERCEPTRON_WORDS_LESS_1, pass->words - 1);
    gm_header_put(header, GM_PERCEPTRON_OUTPUTS_LESS_1, packet.tag.outputs - 1);
    gm_header_put(header, GM_PERCEPTRON_FIRST_CLASS,
                  pass->lesson->first_class + packet.tag.first_output);
    gm_header_put(header, GM_PERCEPTRON_SHIFT, pass->program->shift);
    return gm_queue_send(&pass->engine->units[unit].queue, &packet, payload);
}

static size_t output_bytes(const engine_pass *pass) {
    return pass->words * COLUMNS * sizeof(int64_t);
}

static gm_status load(engine_pass *pass, unsigned unit) {
    uint8_t *payload = NULL;
    GM_TRY(send(pass, unit, GM_WIRE_ACTION_LOAD_CURVE,
                (gm_packet){.payload_bytes = sizeof pass->program->curve}, &payload));
    memcpy(payload, pass->program->curve, sizeof pass->program->curve);

    size_t inputs = pass->lesson->rows.columns + 1, outputs = outputs_of(pass, unit);
    const int64_t *weights =
        (const int64_t *)pass->learnt->weights + first_output_of(pass, unit) * inputs;
    GM_TRY(send(pass, unit, GM_WIRE_ACTION_LOAD_WEIGHTS,
                (gm_packet){.payload_bytes = outputs * output_bytes(pass)}, &payload));
    memset(payload, 0, outputs * output_bytes(pass));
    for (size_t output = 0; output < outputs; output++)
        memcpy(payload + output * output_bytes(pass), weights + output * inputs,
               inputs * sizeof *weights);
    return GM_OK;
}

// rtl/engine/gm_perceptron.sv draws a word.
static void pack_rows(void *context, size_t task, unsigned worker) {
    (void)worker;
    const engine_pass *pass = context;
    const gm_lesson *lesson = pass->lesson;
    size_t first = task * pass->task_rows, end = GM_MIN(first + pass->task_rows, pass->turn->count);
    size_t width = pass->words * COLUMNS, in_round = 0;
    gm_batches left = gm_batches_from(lesson, pass->turn->first_place + first);
    for (size_t index = first; index < end; index++) {
        int32_t *codes = pass->payload + index * width, *last = codes + width - COLUMNS;
        memset(last, 0, WORD_BYTES);
        pass->kernels->encode(lesson, pass->turn->rows[index], codes);
        for (size_t column = 0; column < width; column++)
            codes[column] =
                codes[column] * 256 + (column % COLUMNS == 2 ? GM_WIRE_MARK_PRESENT : 0);
        bool ends_batch = gm_batches_next(lesson, &left);
        if (++in_round == pass->round_rows || ends_batch || index + 1 == end)
            in_round = 0;
        int32_t label = lesson->labels[pass->turn->rows[index]];
        last[0] |= label & 255;
        last[1] |= label >> 8;
        last[2] |= GM_WIRE_MARK_ENDS_ROW | (in_round ? 0 : GM_WIRE_MARK_ENDS_ROUND) |
                   (ends_batch ? GM_WIRE_MARK_ENDS_BATCH : 0);
    }
}

static gm_status take_turn(void *context, const gm_turn *turn) {
    engine_pass *pass = context;
    size_t bytes = turn->count * pass->words * WORD_BYTES;
    pass->turn = turn;
    for (unsigned unit = 0; unit < pass->units; unit++) {
        GM_TRY(send(pass, unit, GM_WIRE_ACTION_TRAIN, (gm_packet){.payload_bytes = bytes},
                    &pass->payload));
        gm_span packing = gm_span_begin(GM_STAGE_PACK);
        gm_pool_run(gm_divide_up(turn->count, pass->task_rows), pack_rows, pass);
        gm_span_end(&packing);
        GM_TRY(gm_queue_submit(&pass->engine->units[unit].queue));
    }
    return GM_OK;
}

static gm_status read_weights(const gm_reply_tag *tag, const gm_packet_header *header,
                              const uint8_t *payload) {
    (void)header;
    const engine_pass *pass = tag->context;
    size_t inputs = pass->lesson->rows.columns + 1;
    for (size_t output = 0; output < tag->outputs; output++)
        memcpy((int64_t *)pass->learnt->weights + (tag->first_output + output) * inputs,
               payload + output * output_bytes(pass), inputs * sizeof(int64_t));
    return GM_OK;
}

static gm_status read_loss(const gm_reply_tag *tag, const gm_packet_header *header,
                           const uint8_t *payload) {
    (void)header;
    const engine_pass *pass = tag->context;
    uint64_t entry = 0;
    memcpy(&entry, payload, sizeof entry);
    pass->learnt->loss += ldexp((double)(entry & INT64_MAX), -GM_CURVE_BITS);
    pass->learnt->overflowed |= entry >> 63;
    return GM_OK;
}

static gm_status run_passes(engine_pass *pass) {
    gm_engine *engine = pass->engine;
    size_t pass_outputs = pass->unit_outputs * engine->link->units;
    unsigned passes = (unsigned)gm_divide_up(pass->lesson->outputs, pass_outputs);
    uint64_t cycles =
        engine->link->is_simulated ? SIMULATED_TURN_CYCLES : gm_transfer_cycles(&engine->shape);
    size_t turn_rows = engine->units[0].queue.payload_room / (pass->words * WORD_BYTES);
    turn_rows = (size_t)GM_MIN(
        turn_rows, cycles / (pass->unit_outputs * (2 * pass->words + ROW_WAIT_CYCLES)) + 1);
    for (unsigned index = 0; index < passes; index++, pass->first_output += pass_outputs) {
        size_t outputs = GM_MIN(pass_outputs, pass->lesson->outputs - pass->first_output);
        pass->units = (unsigned)gm_divide_up(outputs, pass->unit_outputs);
        for (unsigned unit = 0; unit < pass->units; unit++)
            GM_TRY(load(pass, unit));
        GM_TRY(gm_lesson_walk(pass->lesson, turn_rows, index, passes, take_turn, pass));
        for (unsigned unit = 0; unit < pass->units; unit++) {
            GM_TRY(send(pass, unit, GM_WIRE_ACTION_READ_WEIGHTS,
                        (gm_packet){.reader = read_weights,
                                    .reply_bytes = outputs_of(pass, unit) * output_bytes(pass)},
                        NULL));
            GM_TRY(send(pass, unit, GM_WIRE_ACTION_READ_LOSS,
                        (gm_packet){.reader = read_loss, .reply_bytes = sizeof(uint64_t)}, NULL));
        }
    }
    return gm_engine_drain(engine);
}

gm_status gm_engine_learn(gm_engine *engine, const gm_lesson *lesson,
                          const gm_perceptron_program *program, gm_learnt *learnt,
                          gm_report *report) {
    engine_pass pass = {engine,  lesson,
                        program, gm_neuron_kernels_for(gm_isa_best()),
                        learnt,  .words = gm_divide_up(lesson->rows.columns + 1, COLUMNS)};
    // Weights come back in one reply.
    size_t room = GM_MIN(engine->shape.perceptron_words,
                         engine->units[0].queue.reply_room / (COLUMNS * sizeof(int64_t)));
    if (!room)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "%s holds an engine with no perceptron; load a whole engine",
                       engine->link->name);
    if (pass.words > room)
        return GM_FAIL(GM_ERROR_INPUT,
                       "rows have %zu columns, and the perceptron of %s takes at most %zu; select "
                       "fewer, or train on cpu",
                       lesson->rows.columns, engine->link->name, room * COLUMNS - 1);
    pass.unit_outputs =
        GM_MIN(room / pass.words, gm_divide_up(lesson->outputs, engine->link->units));
    pass.round_rows = GM_MIN(engine->shape.perceptron_words / pass.words, GM_WIRE_ROUND_ROWS);
    pass.task_rows = gm_round_up(gm_divide_up(TASK_WORDS, pass.words), pass.round_rows);
    report->peak_macs_per_cycle = (uint64_t)engine->link->units * COLUMNS;
    gm_status status = gm_engine_begin(engine, lesson->options.timeout);
    return gm_engine_end(engine, status == GM_OK ? run_passes(&pass) : status, report);
}
