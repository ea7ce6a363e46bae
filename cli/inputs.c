// SPDX-License-Identifier: Apache-2.0
#include "inputs.h"

#include "arguments.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

cli_option cli_columns_option = {.name = "columns",
                                 .argument = "LIST",
                                 .help = "take these columns, from 1 or by name: 2-9,12,age"};
cli_option cli_rows_option = {.name = "rows", .argument = "N", .help = "take the first N rows"};
cli_option cli_offset_option = {.name = "offset",
                                .argument = "LIST",
                                .help = "subtract this from the data: one value, or one a column"};
cli_option cli_scale_option = {
    .name = "scale", .argument = "LIST", .help = "then multiply by this, such as 1/255"};
cli_option cli_label_column_option = {.name = "label-column",
                                      .argument = "C",
                                      .help =
                                          "this column holds the true labels, and is no feature"};
cli_option cli_transpose_option = {.name = "transpose",
                                   .help = "the samples are the file's columns"};
cli_option cli_header_option = {.name = "header",
                                .argument = "yes|no",
                                .help = "whether there is a header, where the file does not tell"};
cli_option cli_decimal_comma_option = {.name = "decimal-comma",
                                       .help = "1,234 is 1.234, where the file does not tell"};
cli_option cli_variable_option = {.name = "variable",
                                  .argument = "NAME",
                                  .help = "the network or matrix in a .mat file; or FILE.mat:NAME"};

cli_option cli_device_option = {"device", "DEVICE",
                                "cpu, emu, sim or a board (else $GATEMILL_DEVICE, else cpu)",
                                .letter = 'd'};
cli_option cli_timeout_option = {.name = "timeout",
                                 .argument = "SECONDS",
                                 .help = "the longest wait on the device (10; simulated on sim)"};

cli_option cli_calibrate_option = {"calibrate", "DATA", "fix the number formats from these rows",
                                   .role = CLI_INPUT};
cli_option cli_bits_option = {
    .name = "bits", .argument = "8|16", .help = "integer width; 8 puts speed before the tolerance"};
cli_option cli_tolerance_option = {.name = "tolerance",
                                   .argument = "T",
                                   .help = "the deviation allowed from the float model (0.005)"};
cli_option cli_classes_option = {
    .name = "classes", .argument = "LIST", .help = "name the classes, such as 1,2,3 or cat,dog"};

cli_status cli_read_table_options(gm_table_options *options) {
    unsigned says_no = 0;
    *options = (gm_table_options){
        .columns = cli_columns_option.value,
        .label_column = cli_label_column_option.value,
        .transpose = cli_transpose_option.value != NULL,
        .decimal_comma = cli_decimal_comma_option.value != NULL,
        .variable = cli_variable_option.value,
    };
    CLI_TRY(cli_read_choice(&cli_header_option, &says_no));
    if (cli_header_option.value)
        options->header = says_no ? GM_HEADER_NO : GM_HEADER_YES;
    return cli_read_count(&cli_rows_option, &options->rows);
}

static cli_status read_compile_options(gm_compile_options *options) {
    unsigned is_wide = 0;
    CLI_TRY(cli_read_choice(&cli_bits_option, &is_wide));
    if (cli_bits_option.value)
        options->bits = is_wide ? 16 : 8;
    return cli_read_positive(&cli_tolerance_option, &options->tolerance);
}

static cli_status apply_scaling(const cli_model *loaded) {
    double *offset = NULL, *scale = NULL;
    size_t offsets = 0, scales = 0;
    cli_status status = cli_read_numbers(&cli_offset_option, &offset, &offsets);
    if (status == CLI_DONE)
        status = cli_read_numbers(&cli_scale_option, &scale, &scales);
    if (status == CLI_DONE && offsets + scales)
        status = cli_check_file(gm_model_set_scaling(loaded->model, offset, offsets, scale, scales),
                                loaded->path);
    free(offset);
    free(scale);
    return status;
}

static cli_status apply_classes(const cli_model *loaded) {
    cli_list names;
    CLI_TRY(cli_read_list(&cli_classes_option, &names));
    gm_status status = GM_OK;
    if (names.count)
        status = gm_model_set_classes(loaded->model, (const char *const *)names.parts, names.count);
    free(names.parts);
    return cli_check_file(status, loaded->path);
}

static cli_status refuse_recompiling(const cli_model *loaded) {
    double tolerance = loaded->compile.tolerance;
    if (!cli_calibrate_option.value && (!tolerance || tolerance == loaded->info.tolerance))
        return CLI_DONE;
    return CLI_FAIL(
        CLI_WRONG_USAGE,
        "%s is compiled already, with a tolerance of %g; leave out --%s, or compile the "
        "original model again",
        loaded->path, loaded->info.tolerance,
        cli_calibrate_option.value ? "calibrate" : "tolerance");
}

// --variable is the model's if the model can use it, and otherwise the data's.
static cli_status read_model(cli_model *loaded, size_t inputs) {
    gm_model_options options = {cli_variable_option.value, inputs};
    gm_status status = gm_model_load_with(loaded->path, &options, &loaded->model);
    if (status != GM_OK && options.variable && cli_count_inputs(".mat") > 1) {
        options.variable = NULL;
        status = gm_model_load_with(loaded->path, &options, &loaded->model);
    }
    CLI_TRY(cli_check(status));
    gm_model_describe_source(loaded->model, &loaded->source);
    if (options.variable && loaded->source.variable &&
        strcmp(options.variable, loaded->source.variable) == 0)
        loaded->table.variable = NULL;
    CLI_TRY(apply_scaling(loaded));
    CLI_TRY(apply_classes(loaded));
    if (loaded->table.columns)
        CLI_TRY(cli_check_file(gm_model_set_columns(loaded->model, loaded->table.columns),
                               loaded->path));
    gm_model_describe(loaded->model, &loaded->info);
    return CLI_DONE;
}

cli_status cli_model_load(const char *path, cli_model *loaded) {
    *loaded = (cli_model){.path = path};
    CLI_TRY(cli_read_table_options(&loaded->table));
    CLI_TRY(read_compile_options(&loaded->compile));
    CLI_TRY(read_model(loaded, 0));
    if (!loaded->table.columns)
        loaded->table.columns = loaded->info.columns;
    return loaded->info.is_compiled ? refuse_recompiling(loaded) : CLI_DONE;
}

static cli_status read_model_again(cli_model *loaded, size_t inputs, const char *table_path) {
    size_t read = loaded->source.least_inputs;
    if (inputs > read)
        cli_warn("%s reads nothing past column %zu of the %zu in %s; if the features do not start "
                 "in the first column, select them with --columns",
                 loaded->path, read, inputs, cli_input_name(table_path));
    gm_model_free(loaded->model);
    loaded->model = NULL;
    return read_model(loaded, inputs);
}

cli_status cli_model_read_rows(cli_model *loaded, const char *path, gm_table **table) {
    CLI_TRY(cli_check(gm_table_read(path, &loaded->table, table)));
    gm_rows rows = gm_table_rows(*table);
    size_t inputs = loaded->info.inputs, least = loaded->source.least_inputs;
    if (rows.columns == inputs)
        return CLI_DONE;
    if (least && rows.columns >= least && rows.count != inputs && !loaded->info.is_compiled)
        return read_model_again(loaded, rows.columns, path);
    const char *remedy = "give a table with the model's features";
    if (rows.count == inputs)
        remedy = "check --columns, and whether the samples are its columns (--transpose)";
    else if (rows.columns > inputs || loaded->table.columns)
        remedy = "select the features with --columns, or the labels with --label-column";
    return CLI_FAIL(CLI_FAILED, "%s: the rows have %zu column%s, but %s takes %zu; %s",
                    cli_input_name(path), rows.columns, rows.columns == 1 ? "" : "s", loaded->path,
                    inputs, remedy);
}

cli_status cli_model_compile(cli_model *loaded, const gm_table *table, const char *table_path) {
    gm_rows rows = gm_table_rows(table);
    gm_status status = gm_model_compile(loaded->model, &rows, &loaded->compile);
    gm_model_describe(loaded->model, &loaded->info);
    return cli_check_file(status, status == GM_ERROR_TOLERANCE ? loaded->path : table_path);
}
