// SPDX-License-Identifier: Apache-2.0
#include "hdl/interpreter.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/status.h"

#include <string.h>

enum {
    BLOCK = 64 // rows
};

typedef uint64_t block[BLOCK];

typedef struct fill_job {
    const gm_waves *waves;
    uint32_t *steps; // the nodes to compute, in order
    size_t step_count;
    uint32_t *slots; // for each node that is not kept, its block in a thread's scratch
    size_t slot_count;
    block *scratch;
} fill_job;

static uint64_t *values_of(const fill_job *job, uint32_t node, size_t first, block *scratch) {
    uint64_t *column = job->waves->columns[node];
    return column ? column + first : scratch[job->slots[node]];
}

static void add_operand(const gm_operand *operand, const uint64_t *restrict source,
                        uint64_t *restrict sum) {
    unsigned drop = operand->wire.drop, shift = operand->shift;
    uint64_t mask = gm_low_mask(operand->wire.bits);
    if (operand->negated)
        for (size_t row = 0; row < BLOCK; row++)
            sum[row] += (mask + 1 - (source[row] >> drop & mask)) << shift;
    else
        for (size_t row = 0; row < BLOCK; row++)
            sum[row] += (source[row] >> drop & mask) << shift;
}

static uint64_t decide(const gm_node *node, uint64_t first, uint64_t second, uint64_t third) {
    switch (node->kind) {
    case GM_NODE_LESS:
        return first < second;
    case GM_NODE_ANY:
        return first | second | third;
    case GM_NODE_SELECT:
        return first ? second : third;
    default:
        return first ? 0 : second ? node->number : third;
    }
}

static void compute(const fill_job *job, uint32_t index, size_t first, block *scratch) {
    const gm_waves *waves = job->waves;
    const gm_node *node = &waves->net->nodes[index];
    uint64_t *out = values_of(job, index, first, scratch);
    bool decides = node->kind >= GM_NODE_LESS && node->kind <= GM_NODE_CLAMP;
    block apart[GM_NODE_OPERANDS];
    memset(out, 0, sizeof(block));
    if (decides)
        memset(apart, 0, sizeof apart);
    for (unsigned place = 0; place < node->operand_count; place++) {
        const gm_operand *operand = &node->operands[place];
        add_operand(operand, values_of(job, operand->wire.node, first, scratch),
                    decides ? apart[place] : out);
    }
    if (node->kind == GM_NODE_INPUT)
        memcpy(out, waves->codes + node->number * waves->stride + first,
               GM_MIN(BLOCK, waves->rows - first) * sizeof *out);
    for (size_t row = 0; node->kind == GM_NODE_CONSTANT && row < BLOCK; row++)
        out[row] = node->number;
    for (size_t row = 0; node->kind == GM_NODE_MULTIPLY && row < BLOCK; row++)
        out[row] *= node->number;
    for (size_t row = 0; node->kind == GM_NODE_INVERT && row < BLOCK; row++)
        out[row] ^= gm_low_mask(node->bits);
    for (size_t row = 0; node->kind == GM_NODE_TABLE && row < BLOCK; row++)
        out[row] = waves->net->entries[node->number + out[row]];
    for (size_t row = 0; decides && row < BLOCK; row++)
        out[row] = decide(node, apart[0][row], apart[1][row], apart[2][row]);
}

static void fill_block(void *context, size_t task, unsigned worker) {
    const fill_job *job = context;
    for (size_t step = 0; step < job->step_count; step++)
        compute(job, job->steps[step], task * BLOCK, job->scratch + worker * job->slot_count);
}

// Goes backwards, so that a node's slot is taken at its last use and is free again before it.
static void schedule(fill_job *job, bool *needed, uint32_t *free_slots) {
    const gm_waves *waves = job->waves;
    size_t free_count = 0;
    job->steps += waves->known;
    for (uint32_t index = (uint32_t)waves->known; index--;) {
        const gm_node *node = &waves->net->nodes[index];
        if (!needed[index])
            continue;
        *--job->steps = index;
        job->step_count++;
        for (unsigned place = 0; place < node->operand_count; place++) {
            uint32_t source = node->operands[place].wire.node;
            if (needed[source] || waves->columns[source])
                continue;
            needed[source] = true;
            job->slots[source] = free_count ? free_slots[--free_count] : job->slot_count++;
        }
        if (!waves->columns[index])
            free_slots[free_count++] = job->slots[index];
    }
}

static gm_status fill(gm_waves *waves, const gm_wire *wires, size_t count, gm_stash *stash) {
    fill_job job = {.waves = waves};
    bool *needed = GM_TAKE(stash, needed, waves->known);
    uint32_t *free_slots = GM_TAKE(stash, free_slots, waves->known);
    GM_TAKE(stash, job.steps, waves->known);
    GM_TAKE(stash, job.slots, waves->known);
    if (stash->failed)
        return GM_OUT_OF_MEMORY();
    for (const gm_wire *wire = wires; wire < wires + count; wire++) {
        if (waves->columns[wire->node])
            continue;
        if (!GM_TAKE(&waves->stash, waves->columns[wire->node], gm_round_up(waves->rows, BLOCK)))
            return GM_OUT_OF_MEMORY();
        needed[wire->node] = true;
    }
    schedule(&job, needed, free_slots);
    if (!GM_TAKE(stash, job.scratch, job.slot_count * gm_pool_size()))
        return GM_OUT_OF_MEMORY();
    gm_pool_run(gm_divide_up(waves->rows, BLOCK), fill_block, &job);
    return GM_OK;
}

gm_status gm_waves_fill(gm_waves *waves, const gm_wire *wires, size_t count) {
    GM_TRY(waves->net->status);
    if (waves->net->count > waves->capacity &&
        !gm_reserve(&waves->columns, &waves->capacity, waves->net->count, sizeof(uint64_t *)))
        return GM_OUT_OF_MEMORY();
    while (waves->known < waves->net->count)
        waves->columns[waves->known++] = NULL;
    gm_stash stash = {0};
    gm_status status = fill(waves, wires, count, &stash);
    gm_stash_release(&stash);
    return status;
}

void gm_waves_release(gm_waves *waves) {
    free(waves->columns);
    gm_stash_release(&waves->stash);
}
