// SPDX-License-Identifier: Apache-2.0
#include "describe.h"

#include "report.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LISTED_CLASSES = 12
};

static void describe_classes(const gm_model *model, const gm_model_info *info) {
    if (!gm_model_class_name(model, 0))
        return;
    cJSON *names = cJSON_AddArrayToObject(cli_report(), "classes");
    printf("classes:");
    for (size_t index = 0; index < info->classes; index++) {
        const char *name = gm_model_class_name(model, index);
        cJSON_AddItemToArray(names, cJSON_CreateString(name));
        if (index < LISTED_CLASSES)
            printf("%s %s", index ? "," : "", cli_printable(name).text);
    }
    puts(info->classes > LISTED_CLASSES ? ", ..." : "");
}

static void describe_source(const gm_model *model) {
    gm_model_source source;
    gm_model_describe_source(model, &source);
    if (source.least_inputs)
        printf("width: the file does not fix it; any from %zu is accepted\n", source.least_inputs);
    if (source.variable) {
        printf("variable: %s\n", cli_printable(source.variable).text);
        cli_report_text("variable", source.variable);
    }
}

static void describe_shape(const gm_model *model, const gm_model_info *info) {
    if (info->is_kmeans)
        printf("K-means: %zu centroids of %zu inputs\n", info->outputs, info->inputs);
    else
        printf("network: %zu inputs, %zu outputs%s%s%s, %" PRIu64 " parameters\n", info->inputs,
               info->outputs, *info->head ? " through " : "", info->head,
               info->ends_in_label ? " and a label" : "", info->parameters);
    cli_report_text("kind", info->is_kmeans ? "kmeans" : "network");
    cli_report_number("inputs", (double)info->inputs);
    cli_report_number("outputs", (double)info->outputs);
    cli_report_number("parameters", (double)info->parameters);
    cli_report_text("head", info->head);
    describe_source(model);
    describe_classes(model, info);
    if (info->columns) {
        printf("columns: %s\n", cli_printable(info->columns).text);
        cli_report_text("columns", info->columns);
    }
}

static void describe_format(const gm_layer_info *layer, cJSON *entry) {
    printf("  %7u %4u %6u  %-22s %8.4f%%", layer->weight_bits, layer->accumulator_bits,
           layer->output_bits, cli_format("%.4g to %.4g", layer->low, layer->high).text,
           100 * layer->deviation);
    cJSON_AddNumberToObject(entry, "weight_bits", layer->weight_bits);
    cJSON_AddNumberToObject(entry, "accumulator_bits", layer->accumulator_bits);
    cJSON_AddNumberToObject(entry, "output_bits", layer->output_bits);
    cJSON_AddBoolToObject(entry, "uses_table", layer->uses_table);
    cJSON_AddNumberToObject(entry, "low", layer->low);
    cJSON_AddNumberToObject(entry, "high", layer->high);
    cJSON_AddNumberToObject(entry, "deviation", layer->deviation);
}

static cli_status describe_layers(const gm_model *model, const gm_model_info *info) {
    cJSON *layers = cJSON_AddArrayToObject(cli_report(), "layers");
    printf("\n%5s  %-26s %-14s %10s", "layer", "kind", "shape", "parameters");
    if (info->is_compiled)
        printf("  %7s %4s %6s  %-22s %9s", "weights", "sum", "output", "range", "deviation");
    printf("  name\n");
    for (size_t index = 0; index < info->layers; index++) {
        gm_layer_info layer;
        CLI_TRY(cli_check(gm_model_describe_layer(model, index, &layer)));
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddItemToArray(layers, entry);
        cJSON_AddStringToObject(entry, "name", layer.name);
        cJSON_AddStringToObject(entry, "kind", layer.kind);
        cJSON_AddStringToObject(entry, "function", layer.function);
        cJSON_AddNumberToObject(entry, "inputs", (double)layer.inputs);
        cJSON_AddNumberToObject(entry, "outputs", (double)layer.outputs);
        cJSON_AddNumberToObject(entry, "parameters", (double)layer.parameters);
        cli_words kind = cli_format("%s %s%s", layer.kind, layer.function,
                                    info->is_compiled && layer.uses_table ? " (table)" : "");
        printf("%5zu  %-26s %-14s %10" PRIu64, index + 1, kind.text,
               cli_format("%zu -> %zu", layer.inputs, layer.outputs).text, layer.parameters);
        if (info->is_compiled)
            describe_format(&layer, entry);
        else
            cJSON_AddStringToObject(entry, "folded", gm_model_layer_source(model, index));
        printf("  %s\n", cli_printable(layer.name).text);
    }
    return CLI_DONE;
}

// The lists hold only names of operators and functions, which need no escaping.
static void print_folded(const char *place, const char *list, bool *has_title) {
    if (!*list)
        return;
    printf("%s  %-14s %s\n", *has_title ? "" : "\nfolded into:\n", place, list);
    *has_title = true;
}

static void describe_folding(const gm_model *model, const gm_model_info *info) {
    gm_model_source source;
    gm_model_describe_source(model, &source);
    bool has_title = false;
    print_folded("input scaling", source.input_folded, &has_title);
    for (size_t index = 0; index < info->layers; index++)
        print_folded(cli_format("layer %zu", index + 1).text, gm_model_layer_source(model, index),
                     &has_title);
    print_folded("output", source.output_folded, &has_title);
    print_folded("no step", source.dropped, &has_title);
    cli_report_text("input_folded", source.input_folded);
    cli_report_text("output_folded", source.output_folded);
    cli_report_text("dropped", source.dropped);
}

static void describe_calibration(const gm_model_info *info) {
    printf("\nformat: %u-bit inputs, %u-bit weights\nmeasured on %zu calibration rows:\n",
           info->input_bits, info->weight_bits, info->calibration_rows);
    if (!info->is_kmeans)
        printf("  deviation from the float model %.3g%% (tolerance %.3g%%)\n"
               "  labels that agree %.2f%%\n",
               100 * info->deviation, 100 * info->tolerance, 100 * info->label_agreement);
    printf("  rows for the host to redo %.2f%%\n", 100 * info->redone_share);
    cli_report_number("bits", info->input_bits);
    cli_report_number("weight_bits", info->weight_bits);
    cli_report_number("rows", (double)info->calibration_rows);
    cli_report_number("tolerance", info->tolerance);
    cli_report_number("deviation", info->deviation);
    cli_report_number("label_agreement", info->label_agreement);
    cli_report_number("redone_share", info->redone_share);
}

cli_status cli_describe(const gm_model *model) {
    gm_model_info info;
    gm_model_describe(model, &info);
    describe_shape(model, &info);
    CLI_TRY(describe_layers(model, &info));
    if (info.is_compiled)
        describe_calibration(&info);
    else
        describe_folding(model, &info);
    return CLI_DONE;
}
