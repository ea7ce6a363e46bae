// SPDX-License-Identifier: Apache-2.0
// The models and tables that commands read, and the options that they share for them.
#pragma once

#include "command.h"

extern cli_option cli_columns_option, cli_rows_option, cli_offset_option, cli_scale_option,
    cli_label_column_option, cli_transpose_option, cli_header_option, cli_decimal_comma_option,
    cli_variable_option;
#define CLI_DATA_OPTIONS                                                                           \
    &cli_columns_option, &cli_rows_option, &cli_offset_option, &cli_scale_option,                  \
        &cli_label_column_option, &cli_transpose_option, &cli_header_option,                       \
        &cli_decimal_comma_option, &cli_variable_option

extern cli_option cli_device_option, cli_timeout_option;

extern cli_option cli_bits_option, cli_calibrate_option, cli_tolerance_option, cli_classes_option;
#define CLI_MODEL_OPTIONS                                                                          \
    &cli_calibrate_option, &cli_bits_option, &cli_tolerance_option, &cli_classes_option

cli_status cli_read_table_options(gm_table_options *options);

// A model as the options above ask for it.
typedef struct cli_model {
    const char *path;
    gm_model *model;
    gm_model_info info;
    gm_model_source source;
    gm_table_options table; // for its data, with a .gm file's own columns
    gm_compile_options compile;
} cli_model;

// Free `model` after a failure too.
cli_status cli_model_load(const char *path, cli_model *loaded);
// Reads a table, and checks that its rows are as wide as the model's input. Where the model's file
// leaves the width open, this loads the model again for the table's.
cli_status cli_model_read_rows(cli_model *loaded, const char *path, gm_table **table);
cli_status cli_model_compile(cli_model *loaded, const gm_table *table, const char *table_path);
