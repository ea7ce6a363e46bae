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
    PART_VALUES = 1 << 23, // of input and output
    LEAST_PART_ROWS = 16,
};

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

typedef struct job {
    cli_model loaded;
    gm_device *device;
    gm_session *session;
    gm_table *table;
    gm_rows rows;
    const char **names;
    gm_classes classes;
    bool emits_labels;
    gm_outputs outputs; // of one part
    gm_writer *output, *flags;

    int32_t *true_labels;
    // A file of labels is read once their number is known, so the model's own wait for it.
    FILE *waiting;
    char *waiting_labels;
    size_t waiting_bytes;

    gm_report total;
    char *warning;
    uint64_t right_labels;
    uint64_t first_flagged[ROWS_IN_REPORT];
    size_t listed_flags;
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
    bool calibrates = (calibration || cli_tolerance_option.value) && !loaded->info.is_compiled;
    size_t row_values = loaded->info.inputs + (run->emits_labels ? 1 : loaded->info.outputs);
    loaded->table.part_rows = calibrates ? 0 : PART_VALUES / row_values + LEAST_PART_ROWS;
    CLI_TRY(cli_model_read_rows(loaded, path, &run->table));
    run->rows = gm_table_rows(run->table);
    return calibrates ? cli_model_compile(loaded, run->table, path) : CLI_DONE;
}

static bool has_true_labels(void) {
    return labels_option.value || cli_label_column_option.value;
}

// The first part is the largest.
static cli_status allocate_outputs(job *run) {
    const gm_model_info *info = &run->loaded.info;
    size_t value_size = info->value_type == GM_FLOAT64 ? sizeof(double) : sizeof(float);
    gm_outputs *outputs = &run->outputs;
    bool has_memory = true;
    if (run->emits_labels || has_true_labels()) {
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

static cli_status open_outputs(job *run) {
    if (flags_option.value)
        CLI_TRY(cli_check(gm_writer_open(flags_option.value, &run->flags)));
    if (labels_option.value && gm_table_has_more(run->table)) {
        run->waiting = open_memstream(&run->waiting_labels, &run->waiting_bytes);
        if (!run->waiting)
            return CLI_OUT_OF_MEMORY();
    }
    return cli_check(gm_writer_open(output_option.value, &run->output));
}

static cli_status close_output(gm_writer *writer, cli_status status) {
    cli_status closed = cli_check(gm_writer_close(writer, status == CLI_DONE));
    return status == CLI_DONE ? closed : status;
}

// ---- Parts --------------------------------------------------------------------------------------

static cli_status read_true_labels(job *run, size_t count) {
    free(run->true_labels);
    run->true_labels = allocate(count, sizeof *run->true_labels);
    if (!run->true_labels)
        return CLI_OUT_OF_MEMORY();
    if (!labels_option.value)
        return cli_check(gm_table_labels(run->table, &run->classes, run->true_labels));
    return cli_check(gm_labels_read(labels_option.value, &run->loaded.table, &run->classes, count,
                                    run->true_labels));
}

static void count_right_labels(job *run, const int32_t *labels, size_t count) {
    for (size_t row = 0; row < count; row++)
        run->right_labels += labels[row] == run->true_labels[row];
}

static cli_status check_waiting_labels(job *run) {
    if (fflush(run->waiting) != 0 || ferror(run->waiting))
        return CLI_OUT_OF_MEMORY();
    size_t count = run->waiting_bytes / sizeof(int32_t);
    CLI_TRY(read_true_labels(run, count));
    count_right_labels(run, (const int32_t *)run->waiting_labels, count);
    return CLI_DONE;
}

static void list_flagged_rows(job *run) {
    for (size_t row = 0; row < run->rows.count && run->listed_flags < ROWS_IN_REPORT; row++)
        if (run->outputs.flags[row])
            run->first_flagged[run->listed_flags++] = run->total.rows + row + 1;
}

static void add_figures(job *run) {
    gm_report part;
    gm_session_report(run->session, &part);
    gm_report_add(&run->total, &part);
    if (part.warning && !run->warning)
        run->warning = strdup(part.warning);
    run->total.warning = run->warning;
}

static cli_status write_part(const job *run) {
    const gm_model_info *info = &run->loaded.info;
    size_t count = run->rows.count;
    gm_rows flags = {run->outputs.flags, GM_UINT8, count, 1, 0};
    gm_rows values = {run->outputs.values, info->value_type, count, info->outputs, 0};
    if (run->flags)
        CLI_TRY(cli_check(gm_writer_add_rows(run->flags, &flags, true)));
    return cli_check(run->emits_labels ? gm_writer_add_labels(run->output, &run->classes, count,
                                                              run->outputs.labels)
                                       : gm_writer_add_rows(run->output, &values, false));
}

static cli_status run_part(job *run, const char *data_path) {
    size_t count = run->rows.count;
    bool checks_now = has_true_labels() && !run->waiting;
    if (checks_now)
        CLI_TRY(read_true_labels(run, count));
    gm_status status = gm_run(run->session, &run->rows, &run->outputs);
    if (status == GM_ERROR_INPUT && run->total.rows)
        return CLI_FAIL(CLI_FAILED, "%s: counting from row %" PRIu64 ": %s",
                        cli_input_name(data_path), run->total.rows + 1, gm_last_error());
    CLI_TRY(cli_check_file(status, status == GM_ERROR_TOLERANCE ? run->loaded.path : data_path));
    if (checks_now)
        count_right_labels(run, run->outputs.labels, count);
    if (run->waiting && fwrite(run->outputs.labels, sizeof(int32_t), count, run->waiting) != count)
        return CLI_OUT_OF_MEMORY();
    if (no_redo_option.value)
        list_flagged_rows(run);
    add_figures(run);
    return write_part(run);
}

static cli_status run_parts(job *run, const char *data_path) {
    CLI_TRY(run_part(run, data_path));
    while (gm_table_has_more(run->table)) {
        CLI_TRY(cli_check(gm_table_next(run->table)));
        run->rows = gm_table_rows(run->table);
        if (run->rows.count)
            CLI_TRY(run_part(run, data_path));
    }
    return run->waiting ? check_waiting_labels(run) : CLI_DONE;
}

// ---- The report ---------------------------------------------------------------------------------

static void report_accuracy(const job *run) {
    double accuracy = (double)run->right_labels / (double)run->total.rows;
    cli_summarise("accuracy: %.2f%% (%" PRIu64 " of %" PRIu64 ")", 100 * accuracy,
                  run->right_labels, run->total.rows);
    cli_report_number("accuracy", accuracy);
}

// Rows that nobody vouches for must not pass unseen, so without --flags even --quiet names them.
static void report_unredone_rows(const job *run, uint64_t flagged) {
    cJSON *numbers = cJSON_AddArrayToObject(cli_report(), "first_flagged_rows");
    char list[ROWS_IN_WARNING * sizeof ", 18446744073709551615"] = "", *end = list;
    for (size_t index = 0; index < run->listed_flags; index++) {
        cJSON_AddItemToArray(numbers, cJSON_CreateNumber((double)run->first_flagged[index]));
        if (index < ROWS_IN_WARNING)
            end += sprintf(end, "%s%" PRIu64, index ? ", " : "", run->first_flagged[index]);
    }
    cli_summarise("flagged and not redone: %" PRIu64 " row%s", flagged, flagged == 1 ? "" : "s");
    if (flagged && !flags_option.value)
        cli_warn(
            "the answers of these flagged rows may be wrong: %s%s; --flags FILE marks them all",
            list, flagged > ROWS_IN_WARNING ? ", ..." : "");
}

static void report(const job *run) {
    const gm_report *total = &run->total;
    cli_report_run(total);
    if (!run->loaded.info.is_kmeans && (total->deviation > 0 || run->loaded.compile.bits == 8))
        cli_summarise("deviation from the float model: %.3g%% (measured on the calibration rows)",
                      100 * total->deviation);
    if (has_true_labels())
        report_accuracy(run);
    if (no_redo_option.value)
        report_unredone_rows(run, total->flagged_rows);
}

static cli_status perform(job *run, const char *model_path, const char *data_path) {
    gm_session_options options = {.no_redo = no_redo_option.value != NULL};
    unsigned asks_for_values = 0;
    CLI_TRY(cli_read_choice(&emit_option, &asks_for_values));
    CLI_TRY(cli_read_positive(&cli_timeout_option, &options.timeout));
    CLI_TRY(cli_model_load(model_path, &run->loaded));
    CLI_TRY(cli_check(gm_device_open(cli_device_option.value, &run->device)));
    run->emits_labels = emit_option.value ? !asks_for_values : run->loaded.info.ends_in_label;
    options.bits = run->loaded.compile.bits;

    CLI_TRY(read_rows_and_calibrate(run, data_path));
    CLI_TRY(list_classes(run));
    CLI_TRY(allocate_outputs(run));
    CLI_TRY(cli_check_file(
        gm_session_create(run->device, run->loaded.model, &options, &run->session), model_path));
    CLI_TRY(open_outputs(run));
    CLI_TRY(run_parts(run, data_path));
    report(run);
    return CLI_DONE;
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
    status = close_output(run.output, close_output(run.flags, status));
    if (run.waiting)
        fclose(run.waiting);
    free(run.waiting_labels);
    free(run.warning);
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
    .options = (cli_option *const[]){&cli_device_option, &output_option, &emit_option,
                                     &labels_option, CLI_MODEL_OPTIONS, &no_redo_option,
                                     &flags_option, &cli_timeout_option, CLI_DATA_OPTIONS, NULL},
    .run = run_model,
};
