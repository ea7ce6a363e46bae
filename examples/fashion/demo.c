// SPDX-License-Identifier: Apache-2.0
// `make demo`: classifies the Fashion-MNIST test images with a network and with centroids, on a
// device and on this processor, and fails unless the two agree as Gatemill promises.
#include <gatemill.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define PROBABILITY_TOLERANCE 0.005
#define LABEL_AGREEMENT 0.999

typedef struct answers {
    int32_t *labels;
    float *probabilities; // NULL for centroids
} answers;

typedef struct images {
    gm_rows pixels;
    const uint8_t *classes;
} images;

static _Noreturn void fail(const char *message) {
    fprintf(stderr, "demo: %s\n", message);
    exit(EXIT_FAILURE);
}

static void check(gm_status status) {
    if (status != GM_OK)
        fail(gm_last_error());
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        fail("out of memory");
    return memory;
}

// The result lasts until the next call.
static const char *path_in(const char *folder, const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static void print_row(const gm_report *report, size_t correct) {
    char cycles[24] = "-";
    if (report->cycles)
        snprintf(cycles, sizeof cycles, "%" PRIu64, report->cycles);
    printf("  %-16s %7.2f%% %12" PRIu64 " %10s %10.3f ms  %s", report->device,
           100.0 * correct / report->rows, report->redone_rows, cycles,
           report->device_seconds * 1e3, report->source);
    if (report->cycles)
        printf(" at %.0f MHz (the simulator took %.1f s)", report->clock_mhz, report->seconds);
    printf("\n");
    if (report->warning)
        printf("  warning: %s\n", report->warning);
}

static answers classify(const gm_model *model, const gm_model_info *info, const images *test,
                        const char *uri) {
    size_t count = test->pixels.count;
    answers result = {.labels = allocate(count, sizeof(int32_t))};
    if (!info->is_kmeans)
        result.probabilities = allocate(count * info->outputs, sizeof(float));

    gm_device *device;
    gm_session *session;
    check(gm_device_open(uri, &device));
    check(gm_session_create(device, model, NULL, &session));
    gm_outputs outputs = {.labels = result.labels, .values = result.probabilities};
    check(gm_run(session, &test->pixels, &outputs));

    size_t correct = 0;
    for (size_t row = 0; row < count; row++)
        correct += result.labels[row] == test->classes[row];
    gm_report report;
    gm_session_report(session, &report);
    print_row(&report, correct);

    gm_session_free(session);
    gm_device_close(device);
    return result;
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
    return same >= LABEL_AGREEMENT * count && worst <= PROBABILITY_TOLERANCE;
}

static bool compare_devices(const char *path, const images *test, const char *uri) {
    gm_model *model;
    gm_model_info info;
    check(gm_model_load(path, &model));
    gm_model_describe(model, &info);
    if (info.is_kmeans)
        printf("\nThe nearest of %zu centroids (%s)\n", info.outputs, path);
    else if (info.value_type == GM_FLOAT32)
        printf("\nA network of %" PRIu64 " parameters (%s)\n", info.parameters, path);
    else
        fail("the network's outputs must be float32");
    printf("  %-16s %8s %12s %10s %13s\n", "device", "accuracy", "redone rows", "cycles", "time");

    answers on_device = classify(model, &info, test, uri);
    answers on_cpu = classify(model, &info, test, "cpu");
    bool agreed = agree(&on_device, &on_cpu, test->pixels.count, info.outputs);

    free(on_cpu.probabilities);
    free(on_cpu.labels);
    free(on_device.probabilities);
    free(on_device.labels);
    gm_model_free(model);
    return agreed;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: fashion-demo MODEL_FOLDER DATA_FOLDER DEVICE\n", stderr);
        return 2;
    }
    const char *models = argv[1], *data = argv[2], *uri = argv[3];
    setvbuf(stdout, NULL, _IOLBF, 0);

    gm_table *pixel_table, *class_table;
    check(gm_table_read(path_in(data, "t10k-images-idx3-ubyte.gz"), NULL, &pixel_table));
    check(gm_table_read(path_in(data, "t10k-labels-idx1-ubyte.gz"), NULL, &class_table));
    gm_rows classes = gm_table_rows(class_table);
    images test = {gm_table_rows(pixel_table), classes.data};
    if (classes.type != GM_UINT8 || classes.columns != 1 || classes.count != test.pixels.count)
        fail("the label file must hold one byte for each image");
    printf("\nFashion-MNIST: %zu test images of %zu pixels, on %s and on cpu\n", test.pixels.count,
           test.pixels.columns, uri);

    bool agreed = compare_devices(path_in(models, "fashion.onnx"), &test, uri);
    agreed &= compare_devices(path_in(models, "centroids.npy"), &test, uri);
    gm_table_free(class_table);
    gm_table_free(pixel_table);
    if (!agreed)
        fail("the two devices disagree by more than is promised");
    printf("\nThe two devices agree.\n");
    return EXIT_SUCCESS;
}
