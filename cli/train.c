// SPDX-License-Identifier: Apache-2.0
#include "arguments.h"
#include "inputs.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

static cli_option output_option = {"output", "MODEL.onnx", "write the model here", 'o',
                                   .role = CLI_OUTPUT};
static cli_option labels_option = {"labels", "DATA", "each row's class: numbers, names or one-hot",
                                   .role = CLI_INPUT};
static cli_option rate_option = {
    .name = "rate", .argument = "R", .help = "the learning rate (0.5)"};
static cli_option batch_option = {
    .name = "batch", .argument = "B", .help = "rows between updates (16)"};
static cli_option epochs_option = {.name = "epochs",
                                   .argument = "E",
                                   .help =
                                       "passes over the rows (10, or enough for 2,000 updates)"};
static cli_option init_option = {"init", "MODEL", "carry on from this model's weights",
                                 .role = CLI_INPUT, .successor = &output_option};
static cli_option seed_option = {
    .name = "seed", .argument = "S", .help = "of the order of the rows (0)"};
static cli_option no_shuffle_option = {.name = "no-shuffle",
                                       .help = "take the rows in their own order"};
static cli_option no_standardise_option = {.name = "no-standardise",
                                           .help = "train on the features as they are"};

typedef struct job {
    gm_table_options reading;
    gm_train_options options;
    double *offset, *scale;
    gm_device *device;
    gm_table *table;
    gm_rows rows;
    gm_perceptron *perceptron;
    int32_t *labels;
} job;

static cli_status read_options(job *run) {
    gm_train_options *options = &run->options;
    uint32_t seed = 0;
    if (!output_option.value)
        return CLI_FAIL(CLI_WRONG_USAGE, "say where the model goes, as in -o model.onnx");
    if (!labels_option.value == !cli_label_column_option.value)
        return CLI_FAIL(CLI_WRONG_USAGE, "give either --labels or --label-column");
    CLI_TRY(cli_read_table_options(&run->reading));
    CLI_TRY(cli_read_positive(&rate_option, &options->rate));
    CLI_TRY(cli_read_count(&batch_option, &options->batch));
    CLI_TRY(cli_read_count(&epochs_option, &options->epochs));
    CLI_TRY(cli_read_seed(&seed_option, &seed));
    CLI_TRY(cli_read_positive(&cli_timeout_option, &options->timeout));
    CLI_TRY(cli_read_numbers(&cli_offset_option, &run->offset, &options->offset_count));
    CLI_TRY(cli_read_numbers(&cli_scale_option, &run->scale, &options->scale_count));
    options->offset = run->offset;
    options->scale = run->scale;
    options->seed = seed;
    options->no_shuffle = no_shuffle_option.value != NULL;
    options->no_standardise = no_standardise_option.value != NULL;
    return CLI_DONE;
}

static cli_status read_labels(job *run) {
    gm_classes classes = gm_perceptron_inspect(run->perceptron).classes;
    return cli_check(labels_option.value ? gm_labels_read(labels_option.value, &run->reading,
                                                          &classes, run->rows.count, run->labels)
                                         : gm_table_labels(run->table, &classes, run->labels));
}

static bool has_classes(gm_perceptron *perceptron, const gm_classes *named) {
    gm_classes own = gm_perceptron_inspect(perceptron).classes;
    bool same = own.count == named->count;
    for (size_t index = 0; same && index < own.count; index++)
        same = !strcmp(named->names[index],
                       own.names ? own.names[index] : cli_format("%zu", index).text);
    return same;
}

static cli_status start_from_model(job *run, const gm_classes *named) {
    gm_model *model = NULL;
    CLI_TRY(cli_check(gm_model_load(init_option.value, &model)));
    gm_status status = gm_perceptron_from_model(model, &run->perceptron);
    gm_model_free(model);
    CLI_TRY(cli_check_file(status, init_option.value));
    if (named->count && !has_classes(run->perceptron, named))
        return CLI_FAIL(CLI_WRONG_USAGE, "%s has other classes; leave out --classes",
                        init_option.value);
    return read_labels(run);
}

static cli_status start_from_zero(job *run, const gm_classes *named, const char *path) {
    gm_classes *found = NULL;
    if (!named->count)
        CLI_TRY(cli_check(labels_option.value
                              ? gm_labels_classes(labels_option.value, &run->reading,
                                                  run->rows.count, &found, run->labels)
                              : gm_table_classes(run->table, &found)));
    gm_status status =
        gm_perceptron_create(run->rows.columns, found ? found : named, &run->perceptron);
    gm_classes_free(found);
    CLI_TRY(cli_check_file(status, labels_option.value ? labels_option.value : path));
    return named->count || !labels_option.value ? read_labels(run) : CLI_DONE;
}

// Makes the perceptron, and reads the labels.
static cli_status start(job *run, const char *path) {
    run->labels = calloc(run->rows.count, sizeof *run->labels);
    if (!run->labels)
        return CLI_OUT_OF_MEMORY();
    cli_list names;
    CLI_TRY(cli_read_list(&cli_classes_option, &names));
    gm_classes named = {names.count, (const char *const *)names.parts};
    cli_status status =
        init_option.value ? start_from_model(run, &named) : start_from_zero(run, &named, path);
    free(names.parts);
    return status;
}

static void report(const job *run, const gm_train_report *figures) {
    gm_perceptron_state state = gm_perceptron_inspect(run->perceptron);
    cli_summarise("%zu input%s, %zu classes: the last batch's loss is %.6g", state.inputs,
                  state.inputs == 1 ? "" : "s", state.classes.count, figures->loss);
    cli_summarise("%zu epoch%s of %zu rows, and each counts every row once below", figures->epochs,
                  figures->epochs == 1 ? "" : "s", run->rows.count);
    cli_report_run(&figures->run);
    cJSON_ReplaceItemInObject(cli_report(), "rows", cJSON_CreateNumber((double)run->rows.count));
    cli_report_number("epochs", (double)figures->epochs);
    cli_report_number("loss", figures->loss);
}

static cli_status perform(job *run, const char *path) {
    CLI_TRY(read_options(run));
    CLI_TRY(cli_check(gm_device_open(cli_device_option.value, &run->device)));
    CLI_TRY(cli_check(gm_table_read(path, &run->reading, &run->table)));
    run->rows = gm_table_rows(run->table);
    CLI_TRY(start(run, path));
    gm_train_report figures;
    CLI_TRY(cli_check_file(gm_perceptron_train(run->perceptron, run->device, &run->rows,
                                               run->labels, &run->options, &figures),
                           path));
    report(run, &figures);
    return cli_check(gm_perceptron_save(run->perceptron, output_option.value));
}

static cli_status train(char *const *operands) {
    job run = {0};
    cli_status status = perform(&run, operands[0]);
    free(run.labels);
    gm_perceptron_free(run.perceptron);
    gm_table_free(run.table);
    gm_device_close(run.device);
    free(run.scale);
    free(run.offset);
    return status;
}

const cli_command cli_train = {
    .name = "train",
    .usage = "DATA --labels DATA -o MODEL.onnx [-d DEVICE] [OPTION...]",
    .purpose = "Train a perceptron on the rows of a table.",
    .operands = {"DATA"},
    .options =
        (cli_option *const[]){&labels_option, &output_option, &cli_device_option, &rate_option,
                              &batch_option, &epochs_option, &init_option, &seed_option,
                              &no_shuffle_option, &no_standardise_option, &cli_classes_option,
                              &cli_timeout_option, CLI_DATA_OPTIONS, NULL},
    .run = train,
};
