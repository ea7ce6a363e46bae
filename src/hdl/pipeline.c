// SPDX-License-Identifier: Apache-2.0
#include "hdl/pipeline.h"

#include "base/memory.h"
#include "base/status.h"
#include "hdl/cost.h"
#include "hdl/stash.h"

#include <string.h>

typedef struct timing {
    uint32_t stage;
    double ready; // nanoseconds into it
} timing;

// Where a node's bits from `drop` up are in the stage being copied.
typedef struct home {
    uint32_t node;
    int drop;
} home;

typedef struct stager {
    const gm_netlist *net;
    gm_netlist *staged;
    gm_wire *wires;
    size_t wire_count;
    uint64_t *read, *read_later;
    timing *timings;
    home *homes;
} stager;

static void mark(uint64_t *read, gm_wire wire) {
    read[wire.node] |= gm_low_mask(wire.bits) << wire.drop;
}

static void mark_operands(uint64_t *read, const gm_node *node) {
    for (unsigned place = 0; place < node->operand_count; place++)
        mark(read, node->operands[place].wire);
}

void gm_net_find_read_bits(const gm_netlist *net, const gm_wire *wires, size_t count,
                           uint64_t *read) {
    for (size_t index = 0; index < count; index++)
        mark(read, wires[index]);
    for (size_t index = net->count; index--;)
        if (read[index])
            mark_operands(read, &net->nodes[index]);
}

// Each node goes as early as it can: adders leave fewer bits to carry along than they take.
static gm_pipeline schedule(const stager *work, double period) {
    double overhead = work->net->fabric->flip_flop;
    gm_pipeline pipeline = {1, overhead};
    for (size_t index = 0; index < work->net->count; index++) {
        const gm_node *node = &work->net->nodes[index];
        if (!work->read[index])
            continue;
        timing start = {0};
        for (unsigned place = 0; place < node->operand_count; place++) {
            timing other = work->timings[node->operands[place].wire.node];
            if (other.stage > start.stage ||
                (other.stage == start.stage && other.ready > start.ready))
                start = other;
        }
        double delay = gm_node_delay(work->net, node);
        if (period && start.ready && delay && overhead + start.ready + delay > period)
            start = (timing){start.stage + 1, 0};
        work->timings[index] = (timing){start.stage, start.ready + delay};
        pipeline.stages = GM_MAX(pipeline.stages, start.stage + 1);
        pipeline.slowest = GM_MAX(pipeline.slowest, overhead + start.ready + delay);
    }
    return pipeline;
}

static gm_wire moved(const stager *work, gm_wire wire) {
    home now = work->homes[wire.node];
    return wire.bits ? (gm_wire){now.node, wire.drop - now.drop, wire.bits} : (gm_wire){0};
}

// Yosys merges an adder into one that reads it whole, and builds that from full adders, at a third
// more LUTs. A zero below the operands costs nothing, and keeps both on their carry chains.
static bool would_merge(const gm_netlist *staged, const gm_node *node) {
    for (unsigned place = 0; node->kind == GM_NODE_ADD && node->operand_count == 2 && place < 2;
         place++) {
        const gm_operand *operand = &node->operands[place];
        if (!operand->shift && !operand->wire.drop && node->bits < GM_NODE_MAX_BITS &&
            staged->nodes[operand->wire.node].kind == GM_NODE_ADD)
            return true;
    }
    return false;
}

static void copy_stage(const stager *work, uint32_t stage, bool is_hdl) {
    for (size_t index = 0; index < work->net->count; index++) {
        if (!work->read[index] || work->timings[index].stage != stage)
            continue;
        gm_node node = work->net->nodes[index];
        for (unsigned place = 0; place < node.operand_count; place++)
            node.operands[place].wire = moved(work, node.operands[place].wire);
        if (is_hdl && would_merge(work->staged, &node)) {
            node.operands[0].shift++;
            node.operands[1].shift++;
            node.bits++;
            node.low *= 2;
            node.high *= 2;
            work->homes[index].drop = -1;
        }
        work->homes[index].node = gm_net_append(work->staged, &node).node;
    }
}

// A register holds only the bits that later stages read.
static void close_stage(const stager *work, uint32_t stage) {
    const gm_netlist *net = work->net;
    memset(work->read_later, 0, net->count * sizeof *work->read_later);
    for (size_t index = 0; index < work->wire_count; index++)
        mark(work->read_later, work->wires[index]);
    for (size_t index = 0; index < net->count; index++)
        if (work->timings[index].stage > stage)
            mark_operands(work->read_later, &net->nodes[index]);
    for (uint32_t index = 0; index < net->count; index++) {
        uint64_t bits = work->read_later[index];
        if (!bits || work->timings[index].stage > stage ||
            net->nodes[index].kind == GM_NODE_CONSTANT)
            continue;
        gm_wire kept = {index, gm_lowest_bit(bits), gm_bit_length(bits) - gm_lowest_bit(bits)};
        gm_node node = {GM_NODE_REGISTER,
                        1,
                        kept.bits,
                        .part = net->nodes[index].part,
                        .operands = {{.wire = moved(work, kept)}},
                        .high = gm_low_mask(kept.bits)};
        work->homes[index] = (home){gm_net_append(work->staged, &node).node, kept.drop};
    }
}

gm_status gm_net_stage(const gm_netlist *net, double period, gm_wire *wires, size_t count,
                       gm_netlist *staged, gm_pipeline *pipeline) {
    GM_TRY(gm_net_create(net->fabric, staged));
    gm_stash stash = {0};
    stager work = {.net = net, .staged = staged, .wires = wires, .wire_count = count};
    GM_TAKE(&stash, work.read, net->count);
    GM_TAKE(&stash, work.read_later, net->count);
    GM_TAKE(&stash, work.timings, net->count);
    GM_TAKE(&stash, work.homes, net->count);
    if (stash.failed || !GM_RESERVE(staged->entries, staged->entry_capacity, net->entry_count)) {
        gm_stash_release(&stash);
        return GM_OUT_OF_MEMORY();
    }
    for (; staged->entry_count < net->entry_count; staged->entry_count++)
        staged->entries[staged->entry_count] = net->entries[staged->entry_count];

    gm_net_find_read_bits(net, wires, count, work.read);
    *pipeline = schedule(&work, period);
    for (uint32_t stage = 0; stage < pipeline->stages; stage++) {
        copy_stage(&work, stage, period > 0);
        if (period)
            close_stage(&work, stage);
    }
    for (size_t index = 0; index < count; index++)
        wires[index] = moved(&work, wires[index]);
    gm_stash_release(&stash);
    return staged->status;
}
