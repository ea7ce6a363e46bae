// SPDX-License-Identifier: Apache-2.0
#include "api/model.h"
#include "base/memory.h"
#include "support/check.h"
#include "support/files.h"
#include "support/models.h"
#include "support/mutate.h"

#include <string.h>
#include <zlib.h>

// Positions and sizes from docs/gm-format.md.
enum {
    VERSION_AT = 8,
    SIZE_AT = 12,
    FIRST_SECTION_AT = 20,
    SECTION_HEADER_BYTES = 12,
    CHECKSUM_BYTES = 4,
};

static gm_model *make_model(int variant, uint32_t max_width) {
    static const uint32_t KMEANS_BITS[] = {4, 8, 16, 24};
    gm_model *model = must_alloc(1, sizeof *model);
    gm_graph *graph = &model->graph;
    if (variant % 2) {
        make_kmeans_graph(5, 3, graph);
        model->program = make_random_program(graph, KMEANS_BITS[variant / 2 % 4], 16);
    } else {
        uint32_t bits = variant % 4 ? 8 : 16;
        make_random_graph(max_width, graph);
        model->program = make_random_program(graph, bits, bits);
    }
    assert_ok(gm_feature_map_create(graph->inputs, &model->scaling));
    return model;
}

static gm_bytes save(const gm_model *model) {
    assert_ok(gm_model_save(model, scratch_path()));
    return must_read(scratch_path());
}

static gm_bytes make_file(int variant) {
    gm_model *model = make_model(variant, 4);
    gm_bytes bytes = save(model);
    gm_model_free(model);
    return bytes;
}

static void seal(gm_bytes *bytes) {
    uint64_t size = bytes->size;
    memcpy(bytes->data + SIZE_AT, &size, sizeof size);
    uint32_t checksum = (uint32_t)crc32_z(0, bytes->data, bytes->size - CHECKSUM_BYTES);
    memcpy(bytes->data + bytes->size - CHECKSUM_BYTES, &checksum, sizeof checksum);
}

static gm_status load(const gm_bytes *bytes) {
    gm_model *model = NULL;
    gm_status status = gm_model_load(write_scratch(bytes->data, bytes->size), &model);
    gm_model_free(model);
    return status;
}

static void run_on_emu(const gm_model *model, const gm_rows *rows, const gm_outputs *outputs) {
    gm_device *device = NULL;
    gm_session *session = NULL;
    assert_ok(gm_device_open("emu", &device));
    assert_ok(gm_session_create(device, model, &(gm_session_options){.no_redo = true}, &session));
    assert_ok(gm_run(session, rows, outputs));
    gm_session_free(session);
    gm_device_close(device);
}

static void a_loaded_file_answers_as_the_model_that_was_saved(void **state) {
    (void)state;
    for (int variant = 0; variant < 40; variant++) {
        gm_model *model = make_model(variant, 40), *loaded = NULL;
        const gm_graph *graph = &model->graph;
        gm_bytes first = save(model);
        assert_ok(gm_model_load(scratch_path(), &loaded));
        gm_bytes second = save(loaded);
        assert_int_equal(first.size, second.size);
        assert_memory_equal(first.data, second.data, first.size);
        for (uint32_t index = 0; index < graph->layer_count; index++) {
            const gm_layer *layer = &graph->layers[index];
            assert_memory_equal(layer->terms->weights, loaded->graph.layers[index].terms->weights,
                                gm_term_size(graph, layer, layer->terms) * sizeof(double));
        }

        gm_rows rows = make_rows_for(model->program, 50);
        gm_outputs outputs = make_outputs(graph, rows.count, graph->is_kmeans, !graph->is_kmeans);
        run_on_emu(loaded, &rows, &outputs);
        assert_matches_reference(model->program, graph, &rows, &outputs);
        free_outputs(&outputs);
        free((void *)rows.data);
        free(first.data);
        free(second.data);
        gm_model_free(loaded);
        gm_model_free(model);
    }
}

static void float32_weights_take_four_bytes(void **state) {
    (void)state;
    gm_model *model = make_model(1, 0);
    gm_bytes wide = save(model);
    size_t count = (size_t)gm_graph_weights(&model->graph);
    double *weights = model->graph.layers->terms->weights;
    for (size_t index = 0; index < count; index++)
        weights[index] = (float)weights[index];
    gm_bytes narrow = save(model);
    assert_int_equal(wide.size - narrow.size, 4 * count);
    free(wide.data);
    free(narrow.data);
    gm_model_free(model);
}

static void every_cut_and_every_changed_byte_is_refused(void **state) {
    (void)state;
    gm_bytes bytes = make_file(1);
    for (size_t size = 4; size < bytes.size; size++)
        assert_fails(load(&(gm_bytes){bytes.data, size}), GM_ERROR_INPUT, "cut short");
    for (size_t position = 4; position < bytes.size; position++) {
        bytes.data[position] ^= 0x10;
        assert_fails(load(&bytes), GM_ERROR_INPUT, "copy it again");
        bytes.data[position] ^= 0x10;
    }
    assert_ok(load(&bytes));
    free(bytes.data);
}

static void a_newer_file_opens_only_if_its_news_can_be_skipped(void **state) {
    (void)state;
    gm_bytes bytes = make_file(0);
    gm_bytes longer = {.size = bytes.size + SECTION_HEADER_BYTES};
    longer.data = must_alloc(longer.size, 1);
    memcpy(longer.data, bytes.data, bytes.size);
    uint8_t *section = longer.data + bytes.size - CHECKSUM_BYTES;
    memcpy(section, (const uint8_t[]){'n', 'o', 't', 'e'}, 4);
    seal(&longer);
    assert_ok(load(&longer));
    section[0] = 'N';
    seal(&longer);
    assert_fails(load(&longer), GM_ERROR_INPUT, "section 'Note' that is new here; upgrade");

    bytes.data[VERSION_AT] = 2;
    seal(&bytes);
    assert_fails(load(&bytes), GM_ERROR_INPUT, "version 2");
    free(longer.data);
    free(bytes.data);
}

static void a_program_that_could_overflow_is_refused(void **state) {
    (void)state;
    gm_model *model = make_model(0, 4);
    model->program->layers->bias[0] = INT64_MAX;
    gm_bytes bytes = save(model);
    assert_fails(load(&bytes), GM_ERROR_INPUT, "sums fit the accumulator");
    free(bytes.data);
    gm_model_free(model);
}

static void mutated_files_with_a_right_checksum_are_refused_or_run(void **state) {
    (void)state;
    for (int variant = 0; variant < 8; variant++) {
        gm_bytes original = make_file(variant);
        long rounds = fuzz_rounds(500), loaded = 0;
        for (long round = 0; round < rounds; round++) {
            gm_bytes mutant = mutate(&original);
            memcpy(mutant.data, original.data, FIRST_SECTION_AT);
            seal(&mutant);
            loaded += load_and_use(&mutant);
            free(mutant.data);
        }
        assert_in_range(loaded, 1, rounds - 1);
        free(original.data);
    }
}

static gm_table *read_beside(const char *name) {
    gm_table *table = NULL;
    assert_ok(gm_table_read(BESIDE_TEST(name), NULL, &table));
    return table;
}

// These files stand for those that users keep. Never make them again.
static void a_version_1_file_gives_its_old_answers(void **state) {
    (void)state;
    gm_model *model = NULL;
    gm_model_info info;
    assert_ok(gm_model_load(BESIDE_TEST("version1/classifier.gm"), &model));
    gm_model_describe(model, &info);
    assert_string_equal(info.columns, "1-6");
    assert_string_equal(gm_model_class_name(model, 1), "yes");
    assert_int_equal(info.calibration_rows, 200);
    assert_true(info.tolerance == 0.005);
    assert_ok(gm_model_set_scaling(model, &(double){1}, 1, &(double){0.5}, 1));

    gm_table *data = read_beside("version1/rows.csv"), *answers = read_beside("version1/emu.npy");
    gm_rows rows = gm_table_rows(data), expected = gm_table_rows(answers);
    gm_outputs outputs = make_outputs(&model->graph, rows.count, false, true);
    run_on_emu(model, &rows, &outputs);
    assert_true(expected.type == GM_FLOAT32 && expected.count == rows.count);
    for (size_t index = 0; index < rows.count * info.outputs; index++)
        assert_float_equal(((float *)outputs.values)[index], ((const float *)expected.data)[index],
                           1e-6);
    free_outputs(&outputs);
    gm_table_free(answers);
    gm_table_free(data);
    gm_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loaded_file_answers_as_the_model_that_was_saved),
        cmocka_unit_test(float32_weights_take_four_bytes),
        cmocka_unit_test(every_cut_and_every_changed_byte_is_refused),
        cmocka_unit_test(a_newer_file_opens_only_if_its_news_can_be_skipped),
        cmocka_unit_test(a_program_that_could_overflow_is_refused),
        cmocka_unit_test(mutated_files_with_a_right_checksum_are_refused_or_run),
        cmocka_unit_test(a_version_1_file_gives_its_old_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
