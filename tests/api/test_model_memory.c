// SPDX-License-Identifier: Apache-2.0
// Models from bytes and from arrays, as a binding to another language makes them.
#include "support/check.h"
#include "support/files.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void run_on(const char *uri, const gm_model *model, const gm_rows *rows,
                   const gm_outputs *outputs) {
    gm_device *device = NULL;
    gm_session *session = NULL;
    assert_ok(gm_device_open(uri, &device));
    assert_ok(gm_session_create(device, model, NULL, &session));
    assert_ok(gm_run(session, rows, outputs));
    gm_session_free(session);
    gm_device_close(device);
}

static void a_model_goes_through_memory_as_through_a_file(void **state) {
    (void)state;
    gm_bytes onnx = must_read(BESIDE_TEST("../import/models/classifier.onnx"));
    gm_model *model = NULL, *copy = NULL;
    assert_fails(gm_model_load_memory(onnx.data, onnx.size / 2, NULL, &model), GM_ERROR_INPUT,
                 "cut short");
    assert_ok(gm_model_load_memory(onnx.data, onnx.size, NULL, &model));
    free(onnx.data);

    float data[50][6], values[2][50][2];
    for (size_t row = 0; row < 50; row++)
        for (size_t column = 0; column < 6; column++)
            data[row][column] = (float)random_normal();
    gm_rows rows = {data, GM_FLOAT32, 50, 6, 0};
    void *bytes = NULL;
    size_t size = 0;
    assert_fails(gm_model_save_memory(model, &bytes, &size), GM_ERROR_USAGE, "compile it first");
    assert_ok(gm_model_compile(model, &rows, NULL));
    assert_ok(gm_model_save_memory(model, &bytes, &size));
    assert_ok(gm_model_save(model, scratch_path()));
    gm_bytes file = must_read(scratch_path());
    assert_int_equal(size, file.size);
    assert_memory_equal(bytes, file.data, size);
    free(file.data);

    assert_ok(gm_model_load_memory(bytes, size, NULL, &copy));
    gm_bytes_free(bytes);
    run_on("emu", model, &rows, &(gm_outputs){.values = values[0]});
    run_on("emu", copy, &rows, &(gm_outputs){.values = values[1]});
    assert_memory_equal(values[0], values[1], sizeof values[0]);
    assert_string_equal(gm_model_class_name(copy, 1), "yes");
    gm_model_free(copy);
    gm_model_free(model);
}

static void a_network_comes_from_arrays(void **state) {
    (void)state;
    const float first[2][3] = {{1, -1, 0.5F}, {2, 0, -3}};
    const double second[3] = {1, -2, 0.25}, bias[3] = {0.5, 1, -1};
    gm_dense_layer layers[] = {{{first, GM_FLOAT32, 2, 3, 0}, bias, .activation = "relu"},
                               {{second, GM_FLOAT64, 3, 1, 0}, .activation = "logistic"}};
    gm_network network = {layers, 2, (const double[]){1e9, 1}, (const double[]){0.5, 2},
                          .classes = {2, (const char *const[]){"no", "yes"}}};
    gm_model *model = NULL;
    assert_ok(gm_model_from_network(&network, &model));

    // The rows become (1, 0) and (0, -1), and the hidden layers (1.5, 0, 0) and (0, 1, 2).
    const double data[2][2] = {{1e9 + 2, 1}, {1e9, 0.5}};
    double values[2];
    int32_t labels[2];
    run_on("cpu", model, &(gm_rows){data, GM_FLOAT64, 2, 2, 0},
           &(gm_outputs){labels, values, NULL});
    assert_true(fabs(values[0] - 1 / (1 + exp(-1.5))) < 1e-6);
    assert_true(fabs(values[1] - 1 / (1 + exp(1.5))) < 1e-6);
    assert_string_equal(gm_model_class_name(model, (size_t)labels[0]), "yes");
    assert_string_equal(gm_model_class_name(model, (size_t)labels[1]), "no");
    gm_model_free(model);

    network.classes.count = 3;
    assert_fails(gm_model_from_network(&network, &model), GM_ERROR_INPUT, "2 classes, not 3");
    layers[1].activation = "sine";
    assert_fails(gm_model_from_network(&network, &model), GM_ERROR_INPUT,
                 "layer 2: the activation");
    layers[1].weights.count = 2;
    assert_fails(gm_model_from_network(&network, &model), GM_ERROR_INPUT, "have 2 rows");
    assert_null(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_goes_through_memory_as_through_a_file),
        cmocka_unit_test(a_network_comes_from_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
