// SPDX-License-Identifier: Apache-2.0
// Classifies images with a network and with centroids, on a device and on this processor, and fails
// unless the two agree as Gatemill promises.
#include "arguments.h"
#include "demo_images.h"
#include "inputs.h"
#include "report.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PROBABILITY_TOLERANCE 0.005
#define LABEL_AGREEMENT 0.999

#define EMBED(name, file)                                                                          \
    __asm__(".section .rodata\n" name ": .incbin \"" file "\"\n" name "_end:\n.previous")

EMBED("demo_network", "fashion.onnx");
EMBED("demo_centroids", "centroids.npy");
__attribute__((visibility("hidden"))) extern const char demo_network[], demo_network_end[],
    demo_centroids[], demo_centroids_end[];

enum {
    MAX_DEVICES = 64
};

static cli_option device_option = {
    "device", "DEVICE", "default $GATEMILL_DEVICE, or else sim, or without a simulator emu",
    .letter = 'd'};
static cli_option data_option = {
    "data", "DIR", .help = "where Fashion-MNIST's test files are, or none for made-up images"};

typedef struct answers {
    int32_t *labels;
    float *probabilities; // NULL for centroids
} answers;

typedef struct demo {
    cli_images images;
    gm_device *devices[2]; // the chosen one, and cpu
    gm_session_options options;
    bool disagrees;
} demo;

static const char *choose_device(void) {
    const char *named = device_option.value ? device_option.value : getenv("GATEMILL_DEVICE");
    if (named && *named)
        return named;
    gm_device_info devices[MAX_DEVICES];
    size_t count = gm_device_list(devices, MAX_DEVICES);
    for (size_t index = 0; index < count && index < MAX_DEVICES; index++)
        if (devices[index].usable && !strcmp(devices[index].uri, "sim:alveo-u55c"))
            return "sim";
    return "emu";
}

static void tell_run(const gm_report *report, double accuracy) {
    cli_words cycles = report->cycles ? cli_format("%" PRIu64, report->cycles) : cli_format("-");
    printf("  %-16s %7.2f%% %12" PRIu64 " %10s %10.3f ms  %s", report->device, 100 * accuracy,
           report->redone_rows, cycles.text, report->device_seconds * 1e3, report->source);
    if (report->cycles)
        printf(" at %.0f MHz", report->clock_mhz);
    if (!strcmp(report->source, "simulated"))
        printf(" (the simulator took %.1f s)", report->seconds);
    printf("\n");
    if (report->warning)
        printf("  warning: %s\n", report->warning);

    cJSON *entry = cJSON_CreateObject();
    cJSON_AddItemToArray(cJSON_GetObjectItem(cli_report(), "runs"), entry);
    cJSON_AddStringToObject(entry, "device", report->device);
    cJSON_AddStringToObject(entry, "source", report->source);
    cJSON_AddNumberToObject(entry, "accuracy", accuracy);
    cJSON_AddNumberToObject(entry, "device_seconds", report->device_seconds);
    cJSON_AddNumberToObject(entry, "cycles", (double)report->cycles);
    cJSON_AddNumberToObject(entry, "redone_rows", (double)report->redone_rows);
}

// The caller frees the answers, even after a failure.
static cli_status classify(const demo *state, gm_device *device, const gm_model *model,
                           const gm_model_info *info, answers *result) {
    size_t count = state->images.pixels.count;
    result->labels = calloc(count, sizeof(int32_t));
    result->probabilities = info->is_kmeans ? NULL : calloc(count, info->outputs * sizeof(float));
    if (!result->labels || (!info->is_kmeans && !result->probabilities))
        return CLI_OUT_OF_MEMORY();

    gm_session *session = NULL;
    CLI_TRY(cli_check(gm_session_create(device, model, &state->options, &session)));
    gm_outputs outputs = {.labels = result->labels, .values = result->probabilities};
    cli_status status = cli_check(gm_run(session, &state->images.pixels, &outputs));
    if (status == CLI_DONE) {
        size_t correct = 0;
        for (size_t row = 0; row < count; row++)
            correct += result->labels[row] == state->images.classes[row];
        gm_report report;
        gm_session_report(session, &report);
        tell_run(&report, (double)correct / (double)count);
    }
    gm_session_free(session);
    return status;
}

static bool agree(const answers *one, const answers *other, size_t count, size_t outputs) {
    size_t same = 0;
    for (size_t row = 0; row < count; row++)
        same += one->labels[row] == other->labels[row];
    printf("  %zu of %zu labels are the same", same, count);
    if (!one->probabilities || !other->probabilities) {
        printf(" (promised: all).\n");
        return same == count;
    }

    double worst = 0;
    for (size_t i = 0; i < count * outputs; i++) {
        double difference = fabsf(one->probabilities[i] - other->probabilities[i]);
        worst = isnan(difference) ? INFINITY : fmax(worst, difference);
    }
    printf(" (promised: %g%%).\n  Probabilities differ by at most %.4f (promised: %g).\n",
           100 * LABEL_AGREEMENT, worst, PROBABILITY_TOLERANCE);
    return (double)same >= LABEL_AGREEMENT * (double)count && worst <= PROBABILITY_TOLERANCE;
}

static cli_status compare_devices(demo *state, const char *start, const char *end) {
    gm_model *model = NULL;
    gm_model_info info;
    CLI_TRY(cli_check(gm_model_load_memory(start, (size_t)(end - start), NULL, &model)));
    gm_model_describe(model, &info);
    if (info.is_kmeans)
        printf("\nThe nearest of %zu centroids (examples/fashion/centroids.npy)\n", info.outputs);
    else
        printf("\nA network of %" PRIu64 " parameters (examples/fashion/fashion.onnx)\n",
               info.parameters);
    printf("  %-16s %8s %12s %10s %13s\n", "device", "accuracy", "redone rows", "cycles", "time");

    answers both[2] = {0};
    cli_status status = CLI_DONE;
    for (size_t side = 0; side < 2 && status == CLI_DONE; side++)
        status = classify(state, state->devices[side], model, &info, &both[side]);
    if (status == CLI_DONE)
        state->disagrees |= !agree(&both[0], &both[1], state->images.pixels.count, info.outputs);
    for (size_t side = 0; side < 2; side++) {
        free(both[side].labels);
        free(both[side].probabilities);
    }
    gm_model_free(model);
    return status;
}

static cli_status show(demo *state) {
    const char *uri = choose_device();
    size_t most_rows = 0;
    CLI_TRY(cli_read_count(&cli_rows_option, &most_rows));
    CLI_TRY(cli_read_positive(&cli_timeout_option, &state->options.timeout));
    CLI_TRY(cli_check(gm_device_open(uri, &state->devices[0])));
    CLI_TRY(cli_check(gm_device_open("cpu", &state->devices[1])));
    CLI_TRY(cli_images_get(data_option.value, most_rows, demo_centroids_end, &state->images));
    const gm_rows *pixels = &state->images.pixels;
    bool is_real = state->images.table;
    if (!is_real)
        printf("\nWithout Fashion-MNIST (Debian's dataset-fashion-mnist) the images are made up:\n"
               "each blends two classes' mean images, with noise.\n");
    printf("\n%s: %zu test images of %zu pixels, on %s and on cpu\n",
           is_real ? "Fashion-MNIST" : "Made up", pixels->count, pixels->columns, uri);
    cli_report_text("data", is_real ? "Fashion-MNIST" : "made up");
    cli_report_number("rows", (double)pixels->count);
    cJSON_AddArrayToObject(cli_report(), "runs");

    CLI_TRY(compare_devices(state, demo_network, demo_network_end));
    CLI_TRY(compare_devices(state, demo_centroids, demo_centroids_end));
    if (state->disagrees)
        return CLI_FAIL(CLI_FAILED, "the two devices disagree by more than is promised");
    printf("\nThe two devices agree.\n");
    return CLI_DONE;
}

static cli_status run(char *const *operands) {
    (void)operands;
    CLI_TRY(cli_require_file(&cli_report_option));
    setvbuf(stdout, NULL, _IOLBF, 0);
    demo state = {0};
    cli_status status = show(&state);
    cli_images_release(&state.images);
    gm_device_close(state.devices[1]);
    gm_device_close(state.devices[0]);
    return status;
}

const cli_command cli_demo = {
    .name = "demo",
    .usage = "[OPTION...]",
    .purpose = "Run a network and K-means on the simulated FPGA and on this processor.",
    .options = (cli_option *const[]){&device_option, &data_option, &cli_rows_option,
                                     &cli_timeout_option, NULL},
    .run = run,
};
