// SPDX-License-Identifier: Apache-2.0
#include "hdl/emit.h"

#include "base/memory.h"

static void write_literal(FILE *stream, uint64_t value, unsigned bits, bool is_alone) {
    fputs(is_alone ? "unsigned'(\"" : "\"", stream);
    while (bits--)
        fputc(value >> bits & 1 ? '1' : '0', stream);
    fputs(is_alone ? "\")" : "\"", stream);
}

static const gm_syntax VHDL = {"(", " & ", ")", write_literal, "(%u downto %u)"};

static void put(FILE *stream, const gm_circuit *circuit, const char *before, gm_operand operand,
                unsigned bits) {
    fputs(before, stream);
    gm_write_bits(stream, circuit, &VHDL, operand, 0, bits);
}

static void put_condition(FILE *stream, const gm_circuit *circuit, gm_operand operand) {
    fprintf(stream, " when %s(%u) = '1' else ", gm_name_of(circuit, operand.wire.node).text,
            operand.wire.drop);
}

static void declare_table(FILE *stream, const gm_circuit *circuit, const gm_node *node,
                          const char *name) {
    unsigned count = 1U << gm_node_span(node), per_line = 90 / (node->bits + 4U);
    fprintf(stream,
            "  type %s_entries is array (0 to %u) of unsigned(%u downto 0);\n"
            "  constant %s_table : %s_entries := (",
            name, count - 1, node->bits - 1, name, name);
    for (unsigned address = 0; address < count; address++) {
        fputs(address % per_line ? " " : "\n    ", stream);
        write_literal(stream, circuit->net.entries[node->number + address], node->bits, false);
        fputs(address + 1 < count ? "," : ");\n", stream);
    }
}

// Zeros at the start keep numeric_std from warning of unknown bits.
static void declare(FILE *stream, const gm_circuit *circuit, uint32_t index) {
    const gm_node *node = &circuit->net.nodes[index];
    gm_node_name name = gm_name_of(circuit, index);
    if (node->kind == GM_NODE_TABLE)
        declare_table(stream, circuit, node, name.text);
    fprintf(stream, "  signal %s : unsigned(%u downto 0) := (others => '0');\n", name.text,
            node->bits - 1);
    if (gm_uses_primitives(circuit, node)) // VHDL-93 takes no expression in a port map
        fprintf(stream, "  signal %s_a, %s_b, %s_c : unsigned(%u downto 0) := (others => '0');\n",
                name.text, name.text, name.text,
                node->bits - gm_adder_chain(node->operands, 3).start - 1);
}

static void write_input(FILE *stream, const gm_circuit *circuit, const gm_node *node) {
    size_t start = circuit->input_starts[node->number];
    fprintf(stream, "unsigned(s_axis_tdata(%zu downto %zu))", start + node->bits - 1, start);
    if (circuit->inputs[node->number].is_signed) {
        fputs(" xor ", stream);
        write_literal(stream, (uint64_t)1 << (node->bits - 1), node->bits, false);
    }
}

static void write_value(FILE *stream, const gm_circuit *circuit, const gm_node *node,
                        const char *name) {
    const gm_operand *operands = node->operands;
    switch (node->kind) {
    case GM_NODE_INPUT:
        write_input(stream, circuit, node);
        break;
    case GM_NODE_ADD:
        gm_write_sum(stream, circuit, &VHDL, node);
        break;
    case GM_NODE_MULTIPLY:
        put(stream, circuit, "", operands[0], node->bits - gm_bit_length(node->number));
        fputs(" * ", stream);
        write_literal(stream, node->number, gm_bit_length(node->number), true);
        break;
    case GM_NODE_INVERT:
        put(stream, circuit, "not ", operands[0], node->bits);
        break;
    case GM_NODE_LESS: // GHDL 2.0 cannot synthesise a comparison of single bits
        put(stream, circuit, "\"1\" when ", operands[0], GM_MAX(gm_node_span(node), 2));
        put(stream, circuit, " < ", operands[1], GM_MAX(gm_node_span(node), 2));
        fputs(" else \"0\"", stream);
        break;
    case GM_NODE_ANY:
        for (unsigned place = 0; place < node->operand_count; place++)
            put(stream, circuit, place ? " or " : "", operands[place], 1);
        break;
    case GM_NODE_SELECT:
        put(stream, circuit, "", operands[1], node->bits);
        put_condition(stream, circuit, operands[0]);
        put(stream, circuit, "", operands[2], node->bits);
        break;
    case GM_NODE_CLAMP:
        write_literal(stream, 0, node->bits, false);
        put_condition(stream, circuit, operands[0]);
        write_literal(stream, node->number, node->bits, false);
        put_condition(stream, circuit, operands[1]);
        put(stream, circuit, "", operands[2], node->bits);
        break;
    default:
        fprintf(stream, "%s_table(to_integer(", name);
        gm_write_address(stream, circuit, &VHDL, node);
        fputs("))", stream);
    }
}

static void write_primitive_adder(FILE *stream, const gm_circuit *circuit, const gm_node *node,
                                  const char *name) {
    gm_chain chain = gm_adder_chain(node->operands, 3);
    for (unsigned place = 0; place < 3; place++) {
        fprintf(stream, "  %s_%c <= ", name, 'a' + place);
        gm_write_bits(stream, circuit, &VHDL, node->operands[place], chain.start, node->bits);
        fputs(";\n", stream);
    }
    fprintf(stream,
            "  %s_adder : entity work.%s_add3 generic map (%u, %u, '%d')\n"
            "    port map (a => %s_a, b => %s_b, c => %s_c, y => %s(%u downto %u));\n",
            name, circuit->info.name, node->bits - chain.start, chain.end - chain.start,
            node->operands[2].negated, name, name, name, name, node->bits - 1, chain.start);
    if (chain.start) {
        fprintf(stream, "  %s(%u downto 0)", name, chain.start - 1);
        put(stream, circuit, " <= ", gm_lowest_operand(node), chain.start);
        fputs(";\n", stream);
    }
}

static void write_node(FILE *stream, const gm_circuit *circuit, uint32_t index) {
    const gm_node *node = &circuit->net.nodes[index];
    gm_node_name name = gm_name_of(circuit, index);
    if (gm_uses_primitives(circuit, node)) {
        write_primitive_adder(stream, circuit, node, name.text);
        return;
    }
    fprintf(stream, "  %s <= ", name.text);
    write_value(stream, circuit, node, name.text);
    fputs(";\n", stream);
}

static void write_registers(FILE *stream, const gm_circuit *circuit, uint32_t first, uint32_t end) {
    fputs("  process (clk) begin\n    if rising_edge(clk) then\n      if advance = '1' then\n",
          stream);
    for (uint32_t index = first; index < end; index++) {
        const gm_node *node = &circuit->net.nodes[index];
        fprintf(stream, "        q%u", index);
        put(stream, circuit, " <= ", node->operands[0], node->bits);
        fputs(";\n", stream);
    }
    fputs("      end if;\n    end if;\n  end process;\n", stream);
}

static void write_outputs(FILE *stream, const gm_circuit *circuit) {
    size_t start = 0;
    fputs("\n  -- Outputs\n", stream);
    for (size_t output = 0; output < circuit->info.outputs; output++) {
        unsigned bits = circuit->outputs[output].bits;
        fprintf(stream, "  m_axis_tdata(%zu downto %zu)", start + bits - 1, start);
        put(stream, circuit, " <= std_logic_vector(unsigned'(",
            (gm_operand){.wire = circuit->results[output]}, bits);
        fputs("));\n", stream);
        start += bits;
    }
    gm_wire flag = circuit->results[circuit->info.outputs];
    if (gm_wire_is_constant(&circuit->net, flag))
        fprintf(stream, "  m_axis_tuser <= '%d';\n", (int)gm_wire_low(&circuit->net, flag));
    else
        fprintf(stream, "  m_axis_tuser <= %s(%u);\n", gm_name_of(circuit, flag.node).text,
                flag.drop);
}

static void write_vhdl(FILE *stream, const gm_circuit *circuit) {
    if (gm_has_primitives(circuit))
        gm_write_circuit_template(stream, circuit, "hdl/add3.vhd.in");
    gm_write_circuit_template(stream, circuit, "hdl/head.vhd.in");
    for (uint32_t index = 0; index < circuit->net.count; index++)
        if (circuit->net.nodes[index].kind != GM_NODE_CONSTANT)
            declare(stream, circuit, index);
    gm_write_circuit_template(stream, circuit, "hdl/control.vhd.in");
    gm_write_stages(stream, circuit, write_node, write_registers);
    write_outputs(stream, circuit);
    fputs("end architecture;\n", stream);
}

const gm_language gm_vhdl = {
    .name = "vhdl",
    .source = "model.vhd",
    .bench = "model_tb.vhd",
    .comment = "--",
    .write_source = write_vhdl,
    .bench_template = "hdl/bench.vhd.in",
    .has_clock = true,
};
