// SPDX-License-Identifier: Apache-2.0
#include "arguments.h"
#include "inputs.h"
#include "report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE_BYTES = 1 << 21,
    ROWS_IN_WARNING = 10,
    ROWS_IN_REPORT = 10000,
};

static cli_option device_option = {
    "device", "DEVICE", "cpu, emu or sim (else $GATEMILL_DEVICE, else cpu)", .letter = 'd'};
static cli_option output_option = {
    "output", "OUT", "write .npy or CSV here, not to standard output", 'o', .role = CLI_OUTPUT};
static cli_option emit_option = {.name = "emit",
                                 .argument = "labels|values",
                                 .help = "what to write; labels where the model ends in one"};
static cli_option labels_option = {"labels", "DATA", "the true labels, to print the accuracy",
                                   .role = CLI_INPUT};
static cli_option no_redo_option = {.name = "no-redo",
                                    .help = "leave flagged rows as the device answered them"};
static cli_option flags_option = {"flags", "OUT", "write 1 for each flagged row, otherwise 0",
                                  .role = CLI_OUTPUT};
static cli_option timeout_option = {.name = "timeout",
                                    .argument = "SECONDS",
                                    .help =
                                        "the longest wait on the device (10; simulated on sim)"};

typedef struct job {
    cli_model loaded;
    gm_device *device;
    gm_session *session;
    gm_table *table;
    gm_rows rows;
    const char **names;
    gm_classes classes;
    bool emits_labels;
    int32_t *true_labels;
    gm_outputs outputs;
} job;

// Huge pages spare a large output most of its page faults.
static void *allocate(size_t count, size_t size) {
    size_t bytes = 0;
    void *memory = NULL;
    if (__builtin_mul_overflow(count, size, &bytes) ||
        posix_memalign(&memory, HUGE_PAGE_BYTES, bytes) != 0)
        return NULL;
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

static cli_status list_classes(job *run) {
    run->classes.count = run->loaded.info.classes;
    if (!gm_model_class_name(run->loaded.model, 0))
        return CLI_DONE;
    run->names = calloc(run->classes.count, sizeof *run->names);
    if (!run->names)
        return CLI_OUT_OF_MEMORY();
    for (size_t index = 0; index < run->classes.count; index++)
        run->names[index] = gm_model_class_name(run->loaded.model, index);
    run->classes.names = run->names;
    return CLI_DONE;
}

// A tolerance with no calibration rows is met on the data itself.
static cli_status read_rows_and_calibrate(job *run, const char *path) {
    cli_model *loaded = &run->loaded;
    const char *calibration = cli_calibrate_option.value;
    if (calibration && strcmp(calibration, path) != 0) {
        CLI_TRY(cli_model_read_rows(loaded, calibration, &run->table));
        CLI_TRY(cli_model_compile(loaded, run->table, calibration));
        gm_table_free(run->table);
        run->table = NULL;
    }
    CLI_TRY(cli_model_read_rows(loaded, path, &run->table));
    run->rows = gm_table_rows(run->table);
    if ((calibration || cli_tolerance_option.value) && !loaded->info.is_compiled)
        return cli_model_compile(loaded, run->table, path);
    return CLI_DONE;
}

static cli_status read_true_labels(job *run) {
    if (!labels_option.value && !cli_label_column_option.value)
        return CLI_DONE;
    run->true_labels = allocate(run->rows.count, sizeof *run->true_labels);
    if (!run->true_labels)
        return CLI_OUT_OF_MEMORY();
    if (!labels_option.value)
        return cli_check(gm_table_labels(run->table, &run->classes, run->true_labels));
    return cli_check(gm_labels_read(labels_option.value, &run->loaded.table, &run->classes,
                                    run->rows.count, run->true_labels));
}

static cli_status allocate_outputs(job *run) {
    const gm_model_info *info = &run->loaded.info;
    size_t value_size = info->value_type == GM_FLOAT64 ? sizeof(double) : sizeof(float);
    gm_outputs *outputs = &run->outputs;
    bool has_memory = true;
    if (run->emits_labels || run->true_labels) {
        outputs->labels = allocate(run->rows.count, sizeof *outputs->labels);
        has_memory &= outputs->labels != NULL;
    }
    if (!run->emits_labels) {
        outputs->values = allocate(run->rows.count, info->outputs * value_size);
        has_memory &= outputs->values != NULL;
    }
    if (flags_option.value || no_redo_option.value) {
        outputs->flags = allocate(run->rows.count, sizeof *outputs->flags);
        has_memory &= outputs->flags != NULL;
    }
    return has_memory ? CLI_DONE : CLI_OUT_OF_MEMORY();
}

static cli_status write_outputs(const job *run) {
    const gm_model_info *info = &run->loaded.info;
    size_t count = run->rows.count;
    gm_rows flags = {run->outputs.flags, GM_UINT8, count, 1, 0};
    gm_rows values = {run->outputs.values, info->value_type, count, info->outputs, 0};
    if (flags_option.value)
        CLI_TRY(cli_check(gm_rows_write(flags_option.value, &flags, true)));
    if (!run->emits_labels)
        return cli_check(gm_rows_write(output_option.value, &values, false));
    return cli_check(
        gm_labels_write(output_option.value, &run->classes, count, run->outputs.labels));
}

static void report_accuracy(const job *run) {
    size_t right = 0;
    for (size_t row = 0; row < run->rows.count; row++)
        right += run->outputs.labels[row] == run->true_labels[row];
    double accuracy = (double)right / (double)run->rows.count;
    cli_summarise("accuracy: %.2f%% (%zu of %zu)", 100 * accuracy, right, run->rows.count);
    cli_report_number("accuracy", accuracy);
}

// Rows that nobody vouches for must not pass unseen, so without --flags even --quiet names them.
static void report_unredone_rows(const job *run, uint64_t flagged) {
    cJSON *numbers = cJSON_AddArrayToObject(cli_report(), "first_flagged_rows");
    char list[ROWS_IN_WARNING * sizeof ", 18446744073709551615"] = "", *end = list;
    for (size_t row = 0, listed = 0; row < run->rows.count && listed < ROWS_IN_REPORT; row++) {
        if (!run->outputs.flags[row])
            continue;
        cJSON_AddItemToArray(numbers, cJSON_CreateNumber((double)row + 1));
        if (listed++ < ROWS_IN_WARNING)
            end += sprintf(end, "%s%zu", end == list ? "" : ", ", row + 1);
    }
    cli_summarise("flagged and not redone: %" PRIu64 " row%s", flagged, flagged == 1 ? "" : "s");
    if (flagged && !flags_option.value)
        cli_warn(
            "the answers of these flagged rows may be wrong: %s%s; --flags FILE marks them all",
            list, flagged > ROWS_IN_WARNING ? ", ..." : "");
}

static void report(const job *run) {
    gm_report figures;
    gm_session_report(run->session, &figures);
    cli_report_run(&figures);
    if (!run->loaded.info.is_kmeans && (figures.deviation > 0 || run->loaded.compile.bits == 8))
        cli_summarise("deviation from the float model: %.3g%% (measured on the calibration rows)",
                      100 * figures.deviation);
    if (run->true_labels)
        report_accuracy(run);
    if (no_redo_option.value)
        report_unredone_rows(run, figures.flagged_rows);
}

static cli_status perform(job *run, const char *model_path, const char *data_path) {
    gm_session_options options = {.no_redo = no_redo_option.value != NULL};
    unsigned asks_for_values = 0;
    CLI_TRY(cli_read_choice(&emit_option, &asks_for_values));
    CLI_TRY(cli_read_positive(&timeout_option, &options.timeout));
    CLI_TRY(cli_model_load(model_path, &run->loaded));
    CLI_TRY(cli_check(gm_device_open(device_option.value, &run->device)));
    run->emits_labels = emit_option.value ? !asks_for_values : run->loaded.info.ends_in_label;
    options.bits = run->loaded.compile.bits;

    CLI_TRY(read_rows_and_calibrate(run, data_path));
    CLI_TRY(list_classes(run));
    CLI_TRY(read_true_labels(run));
    CLI_TRY(allocate_outputs(run));
    CLI_TRY(cli_check_file(
        gm_session_create(run->device, run->loaded.model, &options, &run->session), model_path));
    gm_status status = gm_run(run->session, &run->rows, &run->outputs);
    CLI_TRY(cli_check_file(status, status == GM_ERROR_TOLERANCE ? model_path : data_path));
    report(run);
    return write_outputs(run);
}

static cli_status run_model(char *const *operands) {
    if (labels_option.value && cli_label_column_option.value)
        return CLI_FAIL(CLI_WRONG_USAGE, "give either --labels or --label-column");
    if (!output_option.value) {
        CLI_TRY(cli_require_file(&flags_option));
        CLI_TRY(cli_require_file(&cli_report_option));
    }
    job run = {0};
    cli_status status = perform(&run, operands[0], operands[1]);
    gm_session_free(run.session);
    free(run.outputs.flags);
    free(run.outputs.values);
    free(run.outputs.labels);
    free(run.true_labels);
    free(run.names);
    gm_table_free(run.table);
    gm_device_close(run.device);
    gm_model_free(run.loaded.model);
    return status;
}

const cli_command cli_run = {
    .name = "run",
    .usage = "MODEL DATA [-d DEVICE] [-o OUT] [OPTION...]",
    .purpose = "Run a network or K-means model on each row of a table.",
    .operands = {"MODEL", "DATA"},
    .options = (cli_option *const[]){&device_option, &output_option, &emit_option, &labels_option,
                                     CLI_MODEL_OPTIONS, &no_redo_option, &flags_option,
                                     &timeout_option, CLI_DATA_OPTIONS, NULL},
    .run = run_model,
};
