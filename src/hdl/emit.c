// SPDX-License-Identifier: Apache-2.0
#include "hdl/emit.h"

#include "base/memory.h"

#include <ctype.h>

gm_node_name gm_name_of(const gm_circuit *circuit, uint32_t node) {
    const gm_node *named = &circuit->net.nodes[node];
    gm_node_name name;
    if (named->kind == GM_NODE_INPUT)
        snprintf(name.text, sizeof name.text, "x%u", (unsigned)named->number);
    else
        snprintf(name.text, sizeof name.text, "%c%u", named->kind == GM_NODE_REGISTER ? 'q' : 'n',
                 node);
    return name;
}

void gm_write_heading(FILE *stream, const gm_circuit *circuit, const gm_node *node, int indent,
                      uint32_t *part) {
    if (node->part == *part)
        return;
    *part = node->part;
    fprintf(stream, "\n%*s%s ", indent, "", circuit->language->comment);
    if (!node->part || node->part > circuit->info.layers) {
        fputs(!node->part                  ? "Inputs\n"
              : circuit->info.emits_labels ? "Label\n"
                                           : "Softmax\n",
              stream);
        return;
    }
    const gm_circuit_layer_info *layer = &circuit->layers[node->part - 1];
    fprintf(stream, "Layer %u: ", node->part);
    // Without spaces, a name from a file cannot spell a tool's directive.
    for (size_t index = 0; layer->name[index] && index < 60; index++) {
        char letter = layer->name[index];
        fputc(isascii(letter) && isalnum(letter) ? letter : letter == '_' ? '_' : '.', stream);
    }
    fprintf(stream, "%s%s\n", *layer->function ? ", " : "", layer->function);
}

void gm_write_bits(FILE *stream, const gm_circuit *circuit, const gm_syntax *syntax,
                   gm_operand operand, unsigned from, unsigned to) {
    unsigned start = GM_MIN(GM_MAX(operand.shift, from), to);
    unsigned end = GM_MAX(GM_MIN(gm_operand_top(&operand), to), start);
    uint64_t padding = operand.negated ? gm_low_mask(to - end) : 0;
    gm_wire wire = gm_wire_slice(operand.wire, start - operand.shift, end - start);
    if (gm_wire_is_constant(&circuit->net, wire)) {
        uint64_t value = padding << (end - start) | gm_wire_low(&circuit->net, wire);
        syntax->literal(stream, value << (start - from), to - from, true);
        return;
    }
    bool is_joined = start > from || end < to;
    fputs(is_joined ? syntax->open : "", stream);
    if (end < to) {
        syntax->literal(stream, padding, to - end, false);
        fputs(syntax->join, stream);
    }
    fputs(gm_name_of(circuit, wire.node).text, stream);
    if (wire.bits < circuit->net.nodes[wire.node].bits)
        fprintf(stream, syntax->slice, wire.drop + wire.bits - 1, wire.drop);
    if (start > from) {
        fputs(syntax->join, stream);
        syntax->literal(stream, 0, start - from, false);
    }
    fputs(is_joined ? syntax->close : "", stream);
}

void gm_write_sum(FILE *stream, const gm_circuit *circuit, const gm_syntax *syntax,
                  const gm_node *node) {
    if (node->operands->negated)
        syntax->literal(stream, 0, node->bits, true);
    for (unsigned place = 0; place < node->operand_count; place++) {
        fputs(node->operands[place].negated ? " - " : place ? " + " : "", stream);
        gm_write_bits(stream, circuit, syntax, node->operands[place], 0, node->bits);
    }
}

void gm_write_address(FILE *stream, const gm_circuit *circuit, const gm_syntax *syntax,
                      const gm_node *node) {
    fputs(node->operand_count > 1 ? syntax->open : "", stream);
    for (unsigned place = 0; place < node->operand_count; place++) {
        const gm_operand *operand = &node->operands[place];
        fputs(place ? syntax->join : "", stream);
        gm_write_bits(stream, circuit, syntax, *operand, operand->shift, gm_operand_top(operand));
    }
    fputs(node->operand_count > 1 ? syntax->close : "", stream);
}

bool gm_uses_primitives(const gm_circuit *circuit, const gm_node *node) {
    return circuit->net.fabric->carry_bits && node->kind == GM_NODE_ADD && node->operand_count == 3;
}

bool gm_has_primitives(const gm_circuit *circuit) {
    for (size_t index = 0; index < circuit->net.count; index++)
        if (gm_uses_primitives(circuit, &circuit->net.nodes[index]))
            return true;
    return false;
}

gm_operand gm_lowest_operand(const gm_node *node) {
    gm_operand lowest = node->operands[0];
    for (unsigned place = 1; place < node->operand_count; place++)
        lowest = node->operands[place].shift < lowest.shift ? node->operands[place] : lowest;
    lowest.negated = false; // a negated one is inside the chain, and so gives only zeros here
    return lowest;
}

// A stage may have no logic, and then its registers read those just before them.
static uint32_t registers_end(const gm_circuit *circuit, uint32_t first) {
    const gm_node *nodes = circuit->net.nodes;
    uint32_t end = first;
    while (end < circuit->net.count && nodes[end].kind == GM_NODE_REGISTER &&
           nodes[end].operands->wire.node < first)
        end++;
    return end;
}

void gm_write_stages(FILE *stream, const gm_circuit *circuit, gm_node_writer *write_node,
                     gm_registers_writer *write_registers) {
    uint32_t part = UINT32_MAX, stage = 0;
    for (uint32_t index = 0, end = 1; index < circuit->net.count; index = end++) {
        const gm_node *node = &circuit->net.nodes[index];
        if (node->kind == GM_NODE_REGISTER) {
            end = registers_end(circuit, index);
            fprintf(stream, "\n  %s The end of stage %u\n", circuit->language->comment, ++stage);
            write_registers(stream, circuit, index, end);
            part = UINT32_MAX;
        } else if (node->kind != GM_NODE_CONSTANT) {
            gm_write_heading(stream, circuit, node, 2, &part);
            write_node(stream, circuit, index);
        }
    }
}
