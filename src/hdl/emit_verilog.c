// SPDX-License-Identifier: Apache-2.0
#include "hdl/emit.h"

#include <inttypes.h>

static void write_literal(FILE *stream, uint64_t value, unsigned bits, bool is_alone) {
    fprintf(stream, is_alone || !value ? "%u'd%" PRIu64 : "%u'h%" PRIx64, bits, value);
}

static const gm_syntax VERILOG = {"{", ", ", "}", write_literal, "[%u:%u]"};

static void put(FILE *stream, const gm_circuit *circuit, const char *before, gm_operand operand,
                unsigned bits) {
    fputs(before, stream);
    gm_write_bits(stream, circuit, &VERILOG, operand, 0, bits);
}

static void write_input(FILE *stream, const gm_circuit *circuit, const gm_node *node) {
    size_t start = circuit->input_starts[node->number];
    fprintf(stream, "s_axis_tdata[%zu:%zu]", start + node->bits - 1, start);
    if (circuit->inputs[node->number].is_signed)
        fprintf(stream, " ^ %u'h%" PRIx64, node->bits, (uint64_t)1 << (node->bits - 1));
}

static void write_value(FILE *stream, const gm_circuit *circuit, const gm_node *node) {
    const gm_operand *operands = node->operands;
    switch (node->kind) {
    case GM_NODE_INPUT:
        write_input(stream, circuit, node);
        break;
    case GM_NODE_ADD:
        gm_write_sum(stream, circuit, &VERILOG, node);
        break;
    case GM_NODE_MULTIPLY:
        put(stream, circuit, "", operands[0], node->bits);
        fprintf(stream, " * %u'd%" PRIu64, node->bits, node->number);
        break;
    case GM_NODE_INVERT:
        put(stream, circuit, "~", operands[0], node->bits);
        break;
    case GM_NODE_LESS:
        put(stream, circuit, "", operands[0], gm_node_span(node));
        put(stream, circuit, " < ", operands[1], gm_node_span(node));
        break;
    case GM_NODE_ANY:
        for (unsigned place = 0; place < node->operand_count; place++)
            put(stream, circuit, place ? " | " : "", operands[place], 1);
        break;
    case GM_NODE_SELECT:
        put(stream, circuit, "", operands[0], 1);
        put(stream, circuit, " ? ", operands[1], node->bits);
        put(stream, circuit, " : ", operands[2], node->bits);
        break;
    default:
        put(stream, circuit, "", operands[0], 1);
        fprintf(stream, " ? %u'd0", node->bits);
        put(stream, circuit, " : ", operands[1], 1);
        fprintf(stream, " ? %u'd%" PRIu64, node->bits, node->number);
        put(stream, circuit, " : ", operands[2], node->bits);
    }
}

// A function, which unlike an always block needs no event before it gives a value.
static void write_table(FILE *stream, const gm_circuit *circuit, const gm_node *node,
                        const char *name) {
    unsigned span = gm_node_span(node);
    fprintf(stream, "  function [%u:0] %s_table(input [%u:0] address);\n", node->bits - 1, name,
            span - 1);
    fputs("    (* rom_style = \"logic\" *) case (address)", stream);
    for (unsigned address = 0; address < 1U << span; address++)
        fprintf(stream, "%s%u'd%u: %s_table = %u'd%" PRIu64 ";", address % 3 ? "  " : "\n      ",
                span, address, name, node->bits, circuit->net.entries[node->number + address]);
    fprintf(stream, "\n    endcase\n  endfunction\n  wire [%u:0] %s = %s_table(", node->bits - 1,
            name, name);
    gm_write_address(stream, circuit, &VERILOG, node);
    fputs(");\n", stream);
}

static void write_primitive_adder(FILE *stream, const gm_circuit *circuit, const gm_node *node,
                                  const char *name) {
    gm_chain chain = gm_adder_chain(node->operands, 3);
    fprintf(stream, "  wire [%u:0] %s;\n  %s_add3 #(%u, %u, 1'b%d) %s_adder (", node->bits - 1,
            name, circuit->info.name, node->bits - chain.start, chain.end - chain.start,
            node->operands[2].negated, name);
    for (unsigned place = 0; place < 3; place++) {
        fprintf(stream, ".%c(", 'a' + place);
        gm_write_bits(stream, circuit, &VERILOG, node->operands[place], chain.start, node->bits);
        fputs("), ", stream);
    }
    fprintf(stream, ".y(%s[%u:%u]));\n", name, node->bits - 1, chain.start);
    if (chain.start) {
        fprintf(stream, "  assign %s[%u:0]", name, chain.start - 1);
        put(stream, circuit, " = ", gm_lowest_operand(node), chain.start);
        fputs(";\n", stream);
    }
}

// Linters know by the name that these bits are meant to be left.
static void write_unread_bits(FILE *stream, const gm_circuit *circuit, uint32_t index) {
    uint64_t left = gm_low_mask(circuit->net.nodes[index].bits) & ~circuit->read[index];
    gm_node_name name = gm_name_of(circuit, index);
    if (!left)
        return;
    fprintf(stream, "  wire unused_%s = &{1'b0", name.text);
    while (left) {
        unsigned low = gm_lowest_bit(left), bits = gm_lowest_bit(~(left >> low));
        fprintf(stream, ", %s[%u:%u]", name.text, low + bits - 1, low);
        left &= ~(gm_low_mask(bits) << low);
    }
    fputs("};\n", stream);
}

static void write_node(FILE *stream, const gm_circuit *circuit, uint32_t index) {
    const gm_node *node = &circuit->net.nodes[index];
    gm_node_name name = gm_name_of(circuit, index);
    if (node->kind == GM_NODE_TABLE) {
        write_table(stream, circuit, node, name.text);
    } else if (gm_uses_primitives(circuit, node)) {
        write_primitive_adder(stream, circuit, node, name.text);
    } else {
        if (node->kind == GM_NODE_MULTIPLY)
            fprintf(stream,
                    "  (* use_dsp = \"yes\" *) wire [%u:0] %s;\n  assign %s = ", node->bits - 1,
                    name.text, name.text);
        else
            fprintf(stream, "  wire [%u:0] %s = ", node->bits - 1, name.text);
        write_value(stream, circuit, node);
        fputs(";\n", stream);
    }
    write_unread_bits(stream, circuit, index);
}

static void write_registers(FILE *stream, const gm_circuit *circuit, uint32_t first, uint32_t end) {
    for (uint32_t index = first; index < end; index++) {
        fprintf(stream, "  reg [%u:0] q%u;\n", circuit->net.nodes[index].bits - 1, index);
        write_unread_bits(stream, circuit, index);
    }
    fputs("  always @(posedge clk)\n    if (advance) begin\n", stream);
    for (uint32_t index = first; index < end; index++) {
        const gm_node *node = &circuit->net.nodes[index];
        fprintf(stream, "      q%u", index);
        put(stream, circuit, " <= ", node->operands[0], node->bits);
        fputs(";\n", stream);
    }
    fputs("    end\n", stream);
}

static void write_outputs(FILE *stream, const gm_circuit *circuit) {
    size_t start = 0, read = 0;
    fputs("\n  // Outputs\n", stream);
    for (size_t output = 0; output < circuit->info.outputs; output++) {
        unsigned bits = circuit->outputs[output].bits;
        fprintf(stream, "  assign m_axis_tdata[%zu:%zu]", start + bits - 1, start);
        put(stream, circuit, " = ", (gm_operand){.wire = circuit->results[output]}, bits);
        fputs(";\n", stream);
        start += bits;
    }
    put(stream, circuit,
        "  assign m_axis_tuser = ", (gm_operand){.wire = circuit->results[circuit->info.outputs]},
        1);
    fputs(";\n", stream);
    for (size_t index = 0; index < circuit->net.count; index++)
        read += circuit->net.nodes[index].kind == GM_NODE_INPUT;
    if (read < circuit->info.inputs)
        fputs("  wire unused_inputs = &{1'b0, s_axis_tdata};\n", stream);
}

static void write_verilog(FILE *stream, const gm_circuit *circuit) {
    gm_write_circuit_template(stream, circuit, "hdl/head.v.in");
    gm_write_stages(stream, circuit, write_node, write_registers);
    write_outputs(stream, circuit);
    fputs("endmodule\n", stream);
    if (gm_has_primitives(circuit))
        gm_write_circuit_template(stream, circuit, "hdl/add3.v.in");
    fputs("\n`default_nettype wire\n", stream);
}

const gm_language gm_verilog = {
    .name = "verilog",
    .source = "model.v",
    .bench = "model_tb.v",
    .comment = "//",
    .write_source = write_verilog,
    .bench_template = "hdl/bench.v.in",
    .has_clock = true,
};
