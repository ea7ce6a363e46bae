// SPDX-License-Identifier: Apache-2.0
// Part of gatemill.h; include that.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// One layer of sigmoid neurons: one for two classes, otherwise each class against the rest. One
// thread at a time may train or reset it. docs/training.md has the recurrence.
typedef struct gm_perceptron gm_perceptron;

#define GM_MAX_PERCEPTRON_CLASSES 4096

typedef struct gm_train_options {
    double rate;   // 0 is 0.5
    size_t batch;  // rows between updates; 0 is 16
    size_t epochs; // 0 is 10, or on few rows enough for 2,000 updates
    uint64_t seed; // of the order of the rows
    bool no_shuffle;
    bool no_standardise;
    double timeout; // as in gm_session_options

    // Rows are read as (x - offset) * scale, and that is what the trained model takes. Each count
    // is 0, 1, or one a column.
    const double *offset, *scale;
    size_t offset_count, scale_count;

    // Called on the calling thread with the share done, from 0 to 1. Any status but GM_OK, such as
    // GM_ERROR_STOPPED, stops the call, which returns it.
    gm_status (*progress)(void *context, double share);
    void *context;
} gm_train_options;

typedef struct gm_train_report {
    gm_report run; // its rows count every epoch
    size_t epochs;
    double loss; // the mean over the last batch's rows and the outputs
} gm_train_report;

// All that a perceptron has learnt. The arrays are its own, and may be written to restore it.
// An output is the sigmoid of weights . ((x - offset) * scale) + bias.
typedef struct gm_perceptron_state {
    size_t inputs, outputs;
    gm_classes classes;
    double *weights; // outputs x (inputs + 1): each output's bias comes last
    double *offset, *scale;
    bool *is_standardised; // later calls keep the offset and scale that the first one measured
} gm_perceptron_state;

// Starts from zero weights. The names are copied.
GM_API gm_status gm_perceptron_create(size_t inputs, const gm_classes *classes,
                                      gm_perceptron **perceptron);
// Starts from a model of one dense layer and a sigmoid, such as gm_perceptron_save writes.
GM_API gm_status gm_perceptron_from_model(const gm_model *model, gm_perceptron **perceptron);
GM_API void gm_perceptron_free(gm_perceptron *perceptron);

// Carries on from the present weights, with a class index for each row. After a failure the
// perceptron is as it was. The report may be NULL; its strings live as long as the device.
GM_API gm_status gm_perceptron_train(gm_perceptron *perceptron, gm_device *device,
                                     const gm_rows *rows, const int32_t *labels,
                                     const gm_train_options *options, gm_train_report *report);
// One gm_run of the present weights. For many calls, make a session from gm_perceptron_model.
GM_API gm_status gm_perceptron_predict(const gm_perceptron *perceptron, gm_device *device,
                                       const gm_rows *rows, const gm_outputs *outputs);
// Goes back to zero weights and no standardising.
GM_API void gm_perceptron_reset(gm_perceptron *perceptron);

GM_API gm_perceptron_state gm_perceptron_inspect(gm_perceptron *perceptron);
// Writes ONNX in float32, whole or not at all. Its outputs are the label and the sigmoid values.
GM_API gm_status gm_perceptron_save(const gm_perceptron *perceptron, const char *path);
// The model that loading that file would give.
GM_API gm_status gm_perceptron_model(const gm_perceptron *perceptron, gm_model **model);

#ifdef __cplusplus
}
#endif
