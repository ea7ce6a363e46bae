// SPDX-License-Identifier: Apache-2.0
// The circuit's folder.
#include "hdl/circuit.h"

#include "base/status.h"
#include "board/target.h"
#include "board/template.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
    MAX_NAME = 48
};

// Of Verilog, SystemVerilog, VHDL and C, and what the written files name themselves.
static const char RESERVED[] =
    " abs access advance after alias all always always_comb always_ff always_latch and "
    "architecture "
    "array arriving assert assign assume attribute auto automatic before begin bind bins bit block "
    "body bool break buf buffer bus byte carry4 carry8 case casex casez cell char checker circuit "
    "class clk clocking cmos component config configuration const constant constraint context "
    "continue cover covergroup coverpoint cross deassign default defparam design disable "
    "disconnect "
    "dist do done double downto edge else elsif end endcase endfunction endgenerate endmodule "
    "endtask entity enum event exit exp expect expected export extends extern file final float "
    "floor "
    "for force foreach forever fork full function generate generic genvar goto group guarded ieee "
    "if "
    "iff import impure in include inertial initial inline inout input inputs inside instance int "
    "integer interface is join label large let library linkage literal local localparam log logic "
    "long longint loop lut6_2 m_axis_tdata m_axis_tready m_axis_tuser m_axis_tvalid main map "
    "matches "
    "medium mod modport module nand natural negedge new next nmos nor not null of on open or "
    "others "
    "out output outputs package packed parameter pmos port posedge positive postponed primitive "
    "priority procedure process program property protected pulldown pullup pure rand randc range "
    "real realtime record ref reg register reject release rem repeat report restrict return rol "
    "ror "
    "round row rows rst s_axis_tdata s_axis_tready s_axis_tvalid select sequence severity shared "
    "short "
    "shortint signal signed sizeof sla sll small soft solve specify sra srl stages static std "
    "std_logic std_logic_vector string strong struct subtype super switch table tagged tanh task "
    "then this "
    "time to tran transport tri type typedef unaffected union unique units unsigned until use "
    "uwire "
    "var variable virtual void volatile wait wand weak when while wire with within wor work xnor "
    "xor ";

gm_status gm_check_unit_name(const char *name) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (!length || name[length] || length > MAX_NAME || isdigit(*name) || *name == '_' ||
        name[length - 1] == '_' || strstr(name, "__"))
        return GM_FAIL(GM_ERROR_USAGE,
                       "the name must be a letter, then letters, digits and single _ between them: "
                       "%d in all at most",
                       MAX_NAME);
    char word[MAX_NAME + 3];
    snprintf(word, sizeof word, " %s ", name);
    bool is_node = strchr("nqx", tolower(*name)) && isdigit(name[1]);
    if (is_node || strcasestr(RESERVED, word))
        return GM_FAIL(GM_ERROR_USAGE,
                       "the name '%s' is taken in Verilog, VHDL, C or the circuit; try my_%s", name,
                       name);
    return GM_OK;
}

void gm_write_circuit_template(FILE *stream, const gm_circuit *circuit, const char *name) {
    const gm_circuit_info *info = &circuit->info;
    unsigned carry_bits = circuit->net.fabric->carry_bits;
    char upper[MAX_NAME + 1] = "", period[32];
    for (size_t index = 0; info->name[index]; index++)
        upper[index] = (char)toupper(info->name[index]);
    long picoseconds = lround(1e6 / info->clock_mhz);
    snprintf(period, sizeof period, "%ld.%03ld", picoseconds / 1000, picoseconds % 1000);

    gm_variables values = {0};
    gm_variable_set(&values, "NAME", info->name);
    gm_variable_set(&values, "UPPER_NAME", upper);
    gm_variable_set(&values, "PERIOD", period);
    gm_variable_set(&values, "PART", gm_chip_of_family(carry_bits == 8 ? "xcup" : "xc7")->part);
    gm_variable_set(&values, "CARRY_SPARE", carry_bits == 8 ? "CI_TOP" : "CYINIT");
    gm_variable_set(&values, "HOST_FUNCTION", circuit->head == GM_HEAD_SOFTMAX ? "exp" : "");
    gm_variable_set_number(&values, "CARRY_BITS", carry_bits);
    gm_variable_set_number(&values, "INPUTS", info->inputs);
    gm_variable_set_number(&values, "OUTPUTS", info->outputs);
    gm_variable_set_number(&values, "INPUT_BITS", info->input_bits);
    gm_variable_set_number(&values, "OUTPUT_BITS", info->output_bits);
    gm_variable_set_number(&values, "INPUT_BYTES", info->input_bits / 8);
    gm_variable_set_number(&values, "OUTPUT_BYTES", info->output_bits / 8);
    gm_variable_set_number(&values, "LATENCY", info->latency_cycles);
    gm_variable_set_number(&values, "VECTORS", circuit->vectors);
    gm_template_write(stream, name, &values);
}

static gm_status write_source(FILE *stream, const void *context) {
    const gm_circuit *circuit = context;
    const char *mark = circuit->language->comment;
    fprintf(
        stream,
        "%s %s: a model as a circuit that takes a row every cycle. Written by Gatemill %s.\n"
        "%s model.json gives the fields of a row and of its result, and model_io.h packs them.\n"
        "%s Every value inside is unsigned, and as wide as it can ever need.\n",
        mark, circuit->info.name, GM_VERSION, mark, mark);
    circuit->language->write_source(stream, circuit);
    return GM_OK;
}

static gm_status write_bench(FILE *stream, const void *context) {
    const gm_circuit *circuit = context;
    gm_write_circuit_template(stream, circuit, circuit->language->bench_template);
    return GM_OK;
}

static gm_status write_script(FILE *stream, const void *context) {
    const gm_circuit *circuit = context;
    gm_write_circuit_template(stream, circuit, circuit->language->script_template);
    return GM_OK;
}

static gm_status add_files(gm_folder *folder, const void *context) {
    const gm_language *language = ((const gm_circuit *)context)->language;
    GM_TRY(gm_folder_add(folder, language->source, write_source, context));
    GM_TRY(gm_folder_add(folder, language->bench, write_bench, context));
    if (language->script_template)
        GM_TRY(gm_folder_add(folder, "model.tcl", write_script, context));
    GM_TRY(gm_folder_add(folder, "inputs.hex", gm_write_input_vectors, context));
    GM_TRY(gm_folder_add(folder, "outputs.hex", gm_write_output_vectors, context));
    GM_TRY(gm_folder_add(folder, "model_io.h", gm_write_io_header, context));
    return gm_folder_add(folder, "model.json", gm_write_manifest, context);
}

gm_status gm_circuit_write(const gm_circuit *circuit, const char *folder) {
    if (!circuit || !folder)
        return GM_FAIL(GM_ERROR_USAGE, "gm_circuit_write needs a circuit and a folder");
    return gm_folder_write(folder, add_files, circuit);
}
