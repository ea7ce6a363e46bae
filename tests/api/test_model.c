// SPDX-License-Identifier: Apache-2.0
#include "api/model.h"
#include "base/memory.h"
#include "support/check.h"
#include "support/files.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum {
    COLUMNS = 6,
    ROWS = 100
};

static gm_model *load_classifier(void) {
    gm_model *model = NULL;
    assert_ok(gm_model_load(BESIDE_TEST("../import/models/classifier.onnx"), &model));
    return model;
}

static gm_rows draw_rows(double values[ROWS * COLUMNS]) {
    for (size_t index = 0; index < ROWS * COLUMNS; index++)
        values[index] = (float)random_normal();
    return (gm_rows){values, GM_FLOAT64, ROWS, COLUMNS, 0};
}

static void centroids_are_copied_and_described(void **state) {
    (void)state;
    int16_t table[2][4] = {{-1, 2, 3, 99}, {4, 5, -6, 99}};
    gm_model *model = NULL;
    assert_ok(gm_model_from_centroids(&(gm_rows){table, GM_INT16, 2, 3, sizeof table[0]}, &model));
    memset(table, 0, sizeof table);
    const double expected[] = {-1, 2, 3, 4, 5, -6};
    assert_memory_equal(model->graph.layers->terms->weights, expected, sizeof expected);

    gm_model_info info;
    gm_layer_info layer;
    gm_model_describe(model, &info);
    assert_true(info.is_kmeans && info.ends_in_label && !info.is_compiled);
    assert_true(info.inputs == 3 && info.classes == 2 && info.parameters == 6);
    assert_ok(gm_model_describe_layer(model, 0, &layer));
    assert_string_equal(layer.kind, "centroids");
    assert_fails(gm_model_describe_layer(model, 1, &layer), GM_ERROR_USAGE, "no layer 1");
    assert_fails(gm_model_save(model, scratch_path()), GM_ERROR_USAGE, "compile it first");
    gm_model_free(model);
}

static void bad_centroids_are_refused(void **state) {
    (void)state;
    static float table[GM_MAX_CENTROIDS + 1];
    gm_rows rows = {table, GM_FLOAT32, GM_COUNT_OF(table), 1, 0};
    gm_model *model = NULL;
    assert_fails(gm_model_from_centroids(&rows, &model), GM_ERROR_INPUT, "65537 centroids");
    rows.count = GM_MAX_CENTROIDS;
    table[2] = NAN;
    assert_fails(gm_model_from_centroids(&rows, &model), GM_ERROR_INPUT, "row 3");
    assert_null(model);
    assert_fails(gm_model_load(BESIDE_TEST("absent"), &model), GM_ERROR_IO, "absent");
}

static void centroids_can_come_through_a_pipe(void **state) {
    (void)state;
    const char text[] = "1,2\n3,4\n5,6\n";
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], text, strlen(text)), strlen(text));
    close(ends[1]);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    gm_model *model = NULL;
    assert_ok(gm_model_load(path, &model));
    const double expected[] = {1, 2, 3, 4, 5, 6};
    assert_int_equal(gm_graph_weights(&model->graph), 6);
    assert_memory_equal(model->graph.layers->terms->weights, expected, sizeof expected);
    close(ends[0]);
    gm_model_free(model);
}

static void the_scaling_of_centroids_is_exactly_the_users(void **state) {
    (void)state;
    const double centroid[] = {0, 0}, offset[] = {4000000.1, -0.3}, scale[] = {1.0 / 255, -1e-9};
    gm_model *model = NULL;
    assert_ok(gm_model_from_centroids(&(gm_rows){centroid, GM_FLOAT64, 1, 2, 0}, &model));
    assert_ok(gm_model_set_scaling(model, offset, 2, &(double){7}, 1));
    assert_ok(gm_model_set_scaling(model, NULL, 0, scale, 2));
    assert_fails(gm_model_set_scaling(model, offset, 3, NULL, 0), GM_ERROR_INPUT, "3 values");
    assert_fails(gm_model_set_scaling(model, scale, 2, centroid, 1), GM_ERROR_USAGE, "is 0");
    assert_fails(gm_model_set_scaling(model, &(double){NAN}, 1, NULL, 0), GM_ERROR_USAGE, "finite");
    assert_memory_equal(model->graph.input.offset, offset, sizeof offset);
    assert_memory_equal(model->graph.input.scale, scale, sizeof scale);
    gm_model_free(model);
}

static void scaling_comes_before_the_models_own_and_replaces_the_last(void **state) {
    (void)state;
    gm_model *model = load_classifier(); // its first column is (x - 1) / 2
    assert_ok(gm_model_set_scaling(model, &(double){-3}, 1, &(double){9}, 1));
    assert_ok(gm_model_set_scaling(model, &(double){10}, 1, &(double){4}, 1));
    const gm_feature_map *map = &model->graph.input;
    assert_true((13 - map->offset[0]) * map->scale[0] == ((13 - 10) * 4 - 1) / 2.0);
    gm_model_free(model);
}

static void classes_need_one_name_each(void **state) {
    (void)state;
    gm_model *model = load_classifier();
    const char *names[] = {"a", "b", "c", "c"};
    assert_fails(gm_model_set_classes(model, names, 3), GM_ERROR_INPUT, "2 classes, but 3");
    assert_fails(gm_model_set_classes(model, names + 2, 2), GM_ERROR_USAGE, "named 'c'");
    assert_string_equal(gm_model_class_name(model, 0), "no");
    assert_ok(gm_model_set_classes(model, names, 2));
    assert_string_equal(gm_model_class_name(model, 1), "b");
    assert_null(gm_model_class_name(model, 2));
    gm_model_free(model);
}

static void compile_checks_its_arguments(void **state) {
    (void)state;
    double values[ROWS * COLUMNS];
    gm_rows rows = draw_rows(values);
    gm_model *model = load_classifier();
    const gm_compile_options wrong[] = {{.bits = 12}, {.tolerance = -1}, {.tolerance = NAN}};
    for (size_t index = 0; index < GM_COUNT_OF(wrong); index++)
        assert_fails(gm_model_compile(model, &rows, &wrong[index]), GM_ERROR_USAGE, "must");
    rows.columns = 5;
    assert_fails(gm_model_compile(model, &rows, NULL), GM_ERROR_INPUT, "5 columns");
    rows.count = 0;
    assert_fails(gm_model_compile(model, &rows, NULL), GM_ERROR_INPUT, "no calibration rows");
    assert_null(model->program);
    gm_model_free(model);
}

static void a_compiled_file_accepts_only_its_own_options(void **state) {
    (void)state;
    double values[ROWS * COLUMNS];
    gm_rows rows = draw_rows(values);
    gm_compile_options options = {.bits = 16, .tolerance = 0.01};
    gm_model *model = load_classifier();
    assert_ok(gm_model_set_scaling(model, NULL, 0, &(double){0.1}, 1));
    assert_ok(gm_model_set_columns(model, "2-7"));
    assert_ok(gm_model_compile(model, &rows, &options));
    assert_ok(gm_model_save(model, scratch_path()));
    gm_model_free(model);
    assert_ok(gm_model_load(scratch_path(), &model));

    gm_model_info info;
    gm_layer_info layer;
    gm_model_describe(model, &info);
    assert_true(info.is_compiled && info.calibration_rows == ROWS && info.tolerance == 0.01);
    assert_ok(gm_model_describe_layer(model, 0, &layer));
    assert_true(layer.uses_table && layer.output_bits == 16 && layer.low <= -1 && layer.high > 0);
    assert_in_range(layer.accumulator_bits, 17, 47);

    assert_ok(gm_model_set_scaling(model, &(double){0}, 1, &(double){0.1}, 1));
    assert_ok(gm_model_set_columns(model, "2-7"));
    assert_ok(gm_model_compile(model, &rows, &options));
    assert_fails(gm_model_set_scaling(model, NULL, 0, &(double){1}, 1), GM_ERROR_USAGE,
                 "scale 0.1");
    assert_fails(gm_model_set_columns(model, "1-6"), GM_ERROR_USAGE, "columns 2-7");
    options.bits = 8;
    assert_fails(gm_model_compile(model, &rows, &options), GM_ERROR_USAGE, "16 bits");
    options = (gm_compile_options){.tolerance = 0.02};
    assert_fails(gm_model_compile(model, &rows, &options), GM_ERROR_USAGE, "tolerance of 0.01");
    values[17] += 1;
    assert_fails(gm_model_compile(model, &rows, NULL), GM_ERROR_USAGE, "other calibration rows");
    gm_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(centroids_are_copied_and_described),
        cmocka_unit_test(bad_centroids_are_refused),
        cmocka_unit_test(centroids_can_come_through_a_pipe),
        cmocka_unit_test(the_scaling_of_centroids_is_exactly_the_users),
        cmocka_unit_test(scaling_comes_before_the_models_own_and_replaces_the_last),
        cmocka_unit_test(classes_need_one_name_each),
        cmocka_unit_test(compile_checks_its_arguments),
        cmocka_unit_test(a_compiled_file_accepts_only_its_own_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
