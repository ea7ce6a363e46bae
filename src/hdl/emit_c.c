// SPDX-License-Identifier: Apache-2.0
// HLS C. Each sum is masked to its width, so that the tool narrows the plain integer types.
#include "hdl/emit.h"

#include <inttypes.h>

static const char *type_for(unsigned bits) {
    return bits > 32 ? "uint64_t" : "uint32_t";
}

// `bits` is the width of the result that the operand goes into.
static void put(FILE *stream, const gm_circuit *circuit, const char *before, gm_operand operand,
                unsigned bits) {
    gm_wire wire = operand.wire;
    const gm_node *source = &circuit->net.nodes[wire.node];
    fputs(before, stream);
    if (gm_wire_is_constant(&circuit->net, wire)) {
        fprintf(stream, "%" PRIu64 "%s", gm_wire_low(&circuit->net, wire) << operand.shift,
                bits > 32 ? "ull" : "u");
        return;
    }
    bool is_masked = wire.drop + wire.bits < source->bits;
    bool is_plain = !is_masked && !wire.drop && !operand.shift;
    fprintf(stream, "%s%s%s%s", is_plain ? "" : "(", is_masked && operand.shift ? "(" : "",
            bits > 32 && source->bits <= 32 ? "(uint64_t)" : "",
            gm_name_of(circuit, wire.node).text);
    if (wire.drop)
        fprintf(stream, " >> %u", wire.drop);
    if (is_masked)
        fprintf(stream, " & 0x%" PRIx64 "%s", gm_low_mask(wire.bits), operand.shift ? ")" : "");
    if (operand.shift)
        fprintf(stream, " << %u", operand.shift);
    fputs(is_plain ? "" : ")", stream);
}

static void write_sum(FILE *stream, const gm_circuit *circuit, const gm_node *node) {
    fputc('(', stream);
    for (unsigned place = 0; place < node->operand_count; place++) {
        const gm_operand *operand = &node->operands[place];
        fputs(place ? " + " : "", stream);
        if (operand->negated)
            fprintf(stream, "0x%" PRIx64 "%s - ", (uint64_t)1 << gm_operand_top(operand),
                    node->bits > 32 ? "ull" : "u");
        put(stream, circuit, "", *operand, node->bits);
    }
    fprintf(stream, ") & 0x%" PRIx64, gm_low_mask(node->bits));
}

static void write_value(FILE *stream, const gm_circuit *circuit, const gm_node *node,
                        const char *name) {
    const gm_operand *operands = node->operands;
    switch (node->kind) {
    case GM_NODE_INPUT:
        fprintf(stream, "%s_get(in->bytes, %zu, %u)", circuit->info.name,
                circuit->input_starts[node->number], node->bits);
        if (circuit->inputs[node->number].is_signed)
            fprintf(stream, " ^ 0x%" PRIx64, (uint64_t)1 << (node->bits - 1));
        break;
    case GM_NODE_ADD:
        write_sum(stream, circuit, node);
        break;
    case GM_NODE_MULTIPLY:
        put(stream, circuit, "", operands[0], node->bits);
        fprintf(stream, " * %" PRIu64 "u", node->number);
        break;
    case GM_NODE_INVERT:
        put(stream, circuit, "", operands[0], node->bits);
        fprintf(stream, " ^ 0x%" PRIx64, gm_low_mask(node->bits));
        break;
    case GM_NODE_LESS:
        put(stream, circuit, "", operands[0], 1);
        put(stream, circuit, " < ", operands[1], 1);
        break;
    case GM_NODE_SELECT:
        put(stream, circuit, "", operands[0], 1);
        put(stream, circuit, " ? ", operands[1], node->bits);
        put(stream, circuit, " : ", operands[2], node->bits);
        break;
    case GM_NODE_CLAMP:
        put(stream, circuit, "", operands[0], 1);
        put(stream, circuit, " ? 0u : ", operands[1], 1);
        fprintf(stream, " ? %" PRIu64 "u", node->number);
        put(stream, circuit, " : ", operands[2], node->bits);
        break;
    default: // an OR of bits, or of a table's address
        if (node->kind == GM_NODE_TABLE)
            fprintf(stream, "%s_table[", name);
        for (unsigned place = 0; place < node->operand_count; place++)
            put(stream, circuit, place ? " | " : "", operands[place], 1);
        fputs(node->kind == GM_NODE_TABLE ? "]" : "", stream);
    }
}

static void write_table(FILE *stream, const gm_circuit *circuit, const gm_node *node,
                        const char *name) {
    unsigned count = 1U << gm_node_span(node);
    fprintf(stream, "    static const %s %s_table[%u] = {", type_for(node->bits), name, count);
    for (unsigned address = 0; address < count; address++)
        fprintf(stream, "%s%" PRIu64 ",", address % 8 ? " " : "\n        ",
                circuit->net.entries[node->number + address]);
    fputs("\n    };\n", stream);
}

static void write_c(FILE *stream, const gm_circuit *circuit) {
    gm_write_circuit_template(stream, circuit, "hdl/head.c.in");
    uint32_t part = UINT32_MAX;
    for (uint32_t index = 0; index < circuit->net.count; index++) {
        const gm_node *node = &circuit->net.nodes[index];
        gm_node_name name = gm_name_of(circuit, index);
        if (node->kind == GM_NODE_CONSTANT)
            continue;
        gm_write_heading(stream, circuit, node, 4, &part);
        if (node->kind == GM_NODE_TABLE)
            write_table(stream, circuit, node, name.text);
        fprintf(stream, "    const %s %s = ", type_for(node->bits), name.text);
        write_value(stream, circuit, node, name.text);
        fputs(";\n", stream);
    }
    fputs("\n    // Outputs\n", stream);
    size_t start = 0;
    for (size_t output = 0; output <= circuit->info.outputs; output++) {
        gm_wire wire = circuit->results[output];
        fprintf(stream, "    %s_put(result.bytes, %zu, %u", circuit->info.name, start, wire.bits);
        put(stream, circuit, ", ", (gm_operand){.wire = wire}, wire.bits);
        fputs(");\n", stream);
        start += output < circuit->info.outputs ? circuit->outputs[output].bits : 0;
    }
    fputs("    *out = result;\n}\n", stream);
}

const gm_language gm_hls_c = {
    .name = "c",
    .source = "model.c",
    .bench = "model_tb.c",
    .comment = "//",
    .write_source = write_c,
    .bench_template = "hdl/bench.c.in",
    .script_template = "hdl/model.tcl.in",
};
