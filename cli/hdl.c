// SPDX-License-Identifier: Apache-2.0
#include "arguments.h"
#include "inputs.h"
#include "report.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ENOUGH_ROWS = 500
};

static cli_option output_option = {"output", "DIR", "write the circuit's folder here",
                                   .letter = 'o'};
// Not the options that other commands share: a .gm file is calibrated anew here, and 0 is allowed.
static cli_option calibrate_option = {"calibrate", "DATA", "fit the circuit to these rows",
                                      .role = CLI_INPUT};
static cli_option tolerance_option = {
    .name = "tolerance",
    .argument = "T",
    .help = "the deviation allowed from the float model (0.005); 0 is exact"};
static cli_option language_option = {.name = "lang",
                                     .argument = "verilog|vhdl|c",
                                     .help = "Verilog-2005 (default), VHDL-93 or HLS C"};
static cli_option family_option = {.name = "family",
                                   .argument = "generic|xc7|xcup|cyclonev|ecp5",
                                   .help = "use this family's adders and delays"};
static cli_option clock_option = {
    .name = "clock", .argument = "MHZ", .help = "place the registers for this clock"};
static cli_option dsp_option = {
    .name = "dsp", .argument = "N", .help = "use up to N multipliers, where they save most (0)"};
static cli_option emit_option = {
    .name = "emit", .argument = "labels|values", .help = "the class, or the model's outputs"};
static cli_option softmax_option = {.name = "softmax",
                                    .help = "compute a final softmax in the circuit"};
static cli_option depth_option = {.name = "depth",
                                  .argument = "N",
                                  .help = "keep each layer's sums to N adders in a row, if it can"};
static cli_option name_option = {
    .name = "name", .argument = "NAME", .help = "of the top unit (model)"};

static bool is_zero(const cli_option *option) {
    char *end = NULL;
    return option->value && *option->value && strtod(option->value, &end) == 0 && !*end;
}

static cli_status read_options(gm_circuit_options *options) {
    unsigned choice = 0;
    size_t depth = 0;
    *options = (gm_circuit_options){
        .name = name_option.value,
        .language = language_option.value,
        .family = family_option.value,
        .exact = is_zero(&tolerance_option),
        .softmax = softmax_option.value != NULL,
    };
    CLI_TRY(cli_read_choice(&language_option, &choice));
    CLI_TRY(cli_read_choice(&family_option, &choice));
    CLI_TRY(cli_read_choice(&emit_option, &choice));
    if (emit_option.value)
        options->emit = choice ? GM_CIRCUIT_VALUES : GM_CIRCUIT_LABELS;
    if (!options->exact)
        CLI_TRY(cli_read_positive(&tolerance_option, &options->tolerance));
    if (!is_zero(&dsp_option))
        CLI_TRY(cli_read_count(&dsp_option, &options->multipliers));
    CLI_TRY(cli_read_count(&depth_option, &depth));
    options->depth = depth < UINT_MAX ? (unsigned)depth : UINT_MAX;
    return cli_read_positive(&clock_option, &options->clock_mhz);
}

static void print_size(const gm_circuit_size *size) {
    printf(" %8" PRIu64 " %6" PRIu64 " %5" PRIu64 " %8" PRIu64 " %8" PRIu64 "\n", size->adders,
           size->tables, size->multipliers, size->luts, size->flip_flops);
}

static cli_status describe_layers(const gm_circuit *circuit, const gm_circuit_info *info) {
    cJSON *layers = cJSON_AddArrayToObject(cli_report(), "layers");
    printf("%-20s %-10s %9s %13s %4s %5s %9s %8s %6s %5s %8s %8s\n", "layer", "function", "neurons",
           "weights", "bits", "depth", "deviation", "adders", "tables", "DSP", "~LUT", "~FF");
    for (size_t index = 0; index < info->layers; index++) {
        gm_circuit_layer_info layer;
        CLI_TRY(cli_check(gm_circuit_describe_layer(circuit, index, &layer)));
        printf("%-20.20s %-10s %9s %13s %4u %5u %8.3f%%", cli_printable(layer.name).text,
               layer.function, cli_format("%zu/%zu", layer.live_outputs, layer.outputs).text,
               cli_format("%" PRIu64 "/%" PRIu64, layer.kept_weights, layer.weights).text,
               layer.output_bits, layer.depth, 100 * layer.deviation);
        print_size(&layer.size);
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddItemToArray(layers, entry);
        cJSON_AddStringToObject(entry, "name", layer.name);
        cJSON_AddNumberToObject(entry, "neurons", (double)layer.live_outputs);
        cJSON_AddNumberToObject(entry, "weights", (double)layer.kept_weights);
        cJSON_AddNumberToObject(entry, "bits", layer.output_bits);
        cJSON_AddNumberToObject(entry, "depth", layer.depth);
        cJSON_AddNumberToObject(entry, "deviation", layer.deviation);
        cJSON_AddNumberToObject(entry, "adders", (double)layer.size.adders);
    }
    printf("%-66s %8.3f%%", "the whole circuit", 100 * info->max_error);
    print_size(&info->size);
    return CLI_DONE;
}

static void report(const gm_circuit_info *info) {
    cli_report_text("language", info->language);
    cli_report_text("family", info->family);
    cli_report_number("adders", (double)info->size.adders);
    cli_report_number("multipliers", (double)info->size.multipliers);
    cli_report_number("tables", (double)info->size.tables);
    cli_report_number("modelled_lut", (double)info->size.luts);
    cli_report_number("modelled_ff", (double)info->size.flip_flops);
    cli_report_number("modelled_mhz", info->modelled_mhz);
    cli_report_number("clock_mhz", info->clock_mhz);
    cli_report_number("latency_cycles", info->latency_cycles);
    cli_report_number("tolerance", info->tolerance);
    cli_report_number("max_error", info->max_error);
    cli_report_number("held_back_error", info->held_back_error);
    cli_report_number("label_agreement", info->label_agreement);
    cli_report_number("rows", (double)info->rows);
    cli_report_number("saturated_rows", (double)info->saturated_rows);
    cli_report_number("search_seconds", info->search_seconds);
}

static cli_status describe(const gm_circuit *circuit) {
    gm_circuit_info info;
    gm_circuit_describe(circuit, &info);
    CLI_TRY(describe_layers(circuit, &info));
    printf("latency: %u cycle%s at %g MHz, and a row every cycle\n", info.latency_cycles,
           info.latency_cycles == 1 ? "" : "s", info.clock_mhz);
    if (info.tolerance)
        printf("deviation: %.3g%% of the %g%% allowed, on %zu rows; %.3g%% on the %zu held back\n",
               100 * info.max_error, 100 * info.tolerance, info.rows, 100 * info.held_back_error,
               info.held_back_rows);
    else
        puts("deviation: none; the circuit is exact");
    printf("tdata: %zu bits in, %zu out%s%s\n", info.input_bits, info.output_bits,
           *info.host_step ? "; left to the host: " : "", info.host_step);
    report(&info);
    cli_summarise("wrote %s/%s; its LUTs, flip-flops and delays are modelled, for the family %s",
                  output_option.value, info.source, info.family);
    if (info.modelled_mhz < info.clock_mhz)
        cli_warn("one operation alone is too slow for %g MHz; by the model, this reaches %.0f",
                 info.clock_mhz, info.modelled_mhz);
    if (info.tolerance && info.rows < ENOUGH_ROWS)
        cli_warn("%zu calibration rows say little of unseen ones; give a thousand if you can",
                 info.rows);
    return CLI_DONE;
}

static cli_status compile_and_write(const char *path, cli_model *loaded, gm_table **table,
                                    gm_circuit **circuit) {
    gm_circuit_options options;
    CLI_TRY(read_options(&options));
    CLI_TRY(cli_model_load(path, loaded));
    CLI_TRY(cli_check_file(gm_circuit_check_size(loaded->model), path));
    CLI_TRY(cli_model_read_rows(loaded, calibrate_option.value, table));
    gm_rows rows = gm_table_rows(*table);
    gm_status status = gm_circuit_compile(loaded->model, &rows, &options, circuit);
    CLI_TRY(cli_check_file(status, status == GM_ERROR_INPUT ? calibrate_option.value : path));
    CLI_TRY(cli_check(gm_circuit_write(*circuit, output_option.value)));
    return describe(*circuit);
}

static cli_status run(char *const *operands) {
    if (!calibrate_option.value || !output_option.value)
        return CLI_FAIL(CLI_WRONG_USAGE, "%s is missing; usage: gatemill hdl %s",
                        output_option.value ? "--calibrate" : "-o", cli_hdl.usage);
    CLI_TRY(cli_require_file(&output_option));
    cli_model loaded = {0};
    gm_table *table = NULL;
    gm_circuit *circuit = NULL;
    cli_status status = compile_and_write(operands[0], &loaded, &table, &circuit);
    gm_circuit_free(circuit);
    gm_table_free(table);
    gm_model_free(loaded.model);
    return status;
}

const cli_command cli_hdl = {
    .name = "hdl",
    .usage = "MODEL --calibrate DATA -o DIR [OPTION...]",
    .purpose = "Compile a model into its own circuit, which takes a row every cycle.",
    .operands = {"MODEL"},
    .options = (cli_option *const[]){&output_option, &calibrate_option, &language_option,
                                     &tolerance_option, &family_option, &clock_option, &dsp_option,
                                     &emit_option, &softmax_option, &depth_option, &name_option,
                                     &cli_classes_option, CLI_DATA_OPTIONS, NULL},
    .run = run,
};
