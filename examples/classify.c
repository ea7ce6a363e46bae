// SPDX-License-Identifier: Apache-2.0
// Prints the class of each row of a table. With Gatemill installed:
//
//     cc classify.c $(pkg-config --cflags --libs gatemill) -o classify
//     ./classify model.onnx rows.csv sim
#include <gatemill.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static int report_failure(void) {
    fprintf(stderr, "classify: %s\n", gm_last_error());
    return EXIT_FAILURE;
}

static void print_labels(const gm_model *model, const int32_t *labels, size_t count) {
    for (size_t row = 0; row < count; row++) {
        const char *name = gm_model_class_name(model, (size_t)labels[row]);
        if (name)
            puts(name);
        else
            printf("%" PRId32 "\n", labels[row]);
    }
}

static int classify(gm_session *session, const gm_model *model, gm_rows rows) {
    gm_outputs outputs = {.labels = calloc(rows.count, sizeof(int32_t))};
    if (!outputs.labels) {
        perror("classify");
        return EXIT_FAILURE;
    }
    gm_status status = gm_run(session, &rows, &outputs);
    if (status == GM_OK) {
        gm_report report;
        gm_session_report(session, &report);
        print_labels(model, outputs.labels, rows.count);
        fprintf(stderr, "%" PRIu64 " rows on %s in %.3f ms (%s)\n", report.rows, report.device,
                report.device_seconds * 1e3, report.source);
    }
    free(outputs.labels);
    return status == GM_OK ? EXIT_SUCCESS : report_failure();
}

int main(int argc, char **argv) {
    if (argc != 3 && argc != 4) {
        fputs("usage: classify MODEL DATA [DEVICE]\n", stderr);
        return 2;
    }
    gm_device *device = NULL;
    gm_model *model = NULL;
    gm_table *table = NULL;
    gm_session *session = NULL;

    bool ready = gm_device_open(argc == 4 ? argv[3] : NULL, &device) == GM_OK &&
                 gm_model_load(argv[1], &model) == GM_OK &&
                 gm_table_read(argv[2], NULL, &table) == GM_OK &&
                 gm_session_create(device, model, NULL, &session) == GM_OK;
    int result = ready ? classify(session, model, gm_table_rows(table)) : report_failure();

    gm_session_free(session);
    gm_table_free(table);
    gm_model_free(model);
    gm_device_close(device);
    return result;
}
