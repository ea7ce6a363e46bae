// SPDX-License-Identifier: Apache-2.0
// The engine's cluster sums against the plain C program, with both streams stalled at random.
#include "api/device.h"
#include "base/memory.h"
#include "quantise/reference.h"
#include "runtime/cluster_sums.h"
#include "support/bare_link.h"
#include "support/check.h"
#include "support/models.h"

#include <string.h>

typedef struct trial {
    const char *shape;
    size_t memory_bytes;
    uint32_t clusters, columns, bits;
    size_t rows;
    bool repeats_one_row;
} trial;

static gm_cluster_sums make_sums(const gm_program *program, size_t rows) {
    size_t clusters = program->layers->width;
    return (gm_cluster_sums){
        must_alloc(clusters * gm_input_width(&program->input), sizeof(int64_t)),
        must_alloc(clusters, sizeof(uint64_t)), must_alloc(gm_divide_up(rows, 8), 1)};
}

static void free_sums(gm_cluster_sums *sums) {
    free(sums->sums);
    free(sums->counts);
    free(sums->flags);
}

static gm_cluster_sums add_plainly(const gm_graph *graph, const gm_program *program,
                                   const gm_rows *rows) {
    size_t width = gm_input_width(&program->input);
    gm_cluster_sums sums = make_sums(program, rows->count);
    gm_outputs outputs = make_outputs(graph, rows->count, true, false);
    gm_reference *reference = NULL;
    assert_ok(gm_reference_create(program, graph, &reference));
    for (size_t row = 0; row < rows->count; row++) {
        if (gm_reference_run(reference, rows, row, &outputs).cause != GM_NOT_FLAGGED) {
            sums.flags[row / 8] |= (uint8_t)(1U << row % 8);
            continue;
        }
        sums.counts[outputs.labels[row]]++;
        for (size_t column = 0; column < width; column++)
            sums.sums[(size_t)outputs.labels[row] * width + column] += reference->codes[0][column];
    }
    gm_reference_free(reference);
    free_outputs(&outputs);
    return sums;
}

// Returns the report of the second iteration.
static gm_report check(trial job) {
    gm_device *device = open_bare_device(open_bare_link(job.shape, job.memory_bytes));
    gm_graph graph;
    make_kmeans_graph(job.clusters, job.columns, &graph);
    gm_program *program = make_random_program(&graph, job.bits, 16);
    gm_rows rows = make_rows_for(program, job.rows);
    for (size_t index = 0; job.repeats_one_row && index < job.rows * job.columns; index++)
        ((double *)rows.data)[index] = program->input.offset[0] - 32768 / program->input.gain[0];
    gm_summer *summer = NULL;
    assert_ok(gm_engine_summer_create(device->engine, &program->input, &rows, 10, &summer));
    gm_cluster_sums found = make_sums(program, job.rows);
    gm_report report;
    for (int iteration = 0; iteration < 2; iteration++) {
        report = (gm_report){0};
        gm_cluster_sums wanted = add_plainly(&graph, program, &rows);
        assert_ok(summer->iterate(summer, &graph, program, &found, &report));
        assert_memory_equal(found.flags, wanted.flags, gm_divide_up(job.rows, 8));
        assert_memory_equal(found.counts, wanted.counts, job.clusters * sizeof(uint64_t));
        assert_memory_equal(found.sums, wanted.sums,
                            sizeof(int64_t) * job.clusters * gm_input_width(&program->input));
        assert_true(!job.repeats_one_row || wanted.counts[0] == job.rows);
        free_sums(&wanted);
        for (uint32_t cluster = 0; cluster < job.clusters; cluster++)
            program->layers->bias[cluster] /= -2;
    }
    free_sums(&found);
    summer->free(summer);
    free((void *)rows.data);
    gm_program_free(program);
    gm_graph_release(&graph);
    gm_device_close(device);
    return report;
}

static void random_iterations_match(void **state) {
    (void)state;
    static const char *const shapes[] = {"test-tiny", "test-small", "alveo"};
    static const uint32_t widths[] = {4, 8, 16, 22};
    for (int index = 0; index < 72; index++)
        check((trial){shapes[index % 3],
                      .clusters = (uint32_t)random_between(1, index % 5 ? 9 : 40),
                      (uint32_t)random_between(1, 20), widths[index / 3 % 4],
                      (size_t)random_between(1, 300)});
}

static void rows_cross_the_link_once(void **state) {
    (void)state;
    gm_report report = check((trial){"alveo", 8 << 20, 8, 8, 16, .rows = 20001});
    assert_in_range(report.bytes_to_device, 1, 2000);
    assert_in_range(report.bytes_from_device, 20001 / 8, 20001 / 8 + 3000);
}

static void rows_past_the_memory_are_sent_again(void **state) {
    (void)state;
    gm_report report = check((trial){"test-small", 100 << 10, 3, 11, 16, .rows = 6000});
    assert_in_range(report.bytes_to_device, 6000 * 22 / 4, 6000 * 22 * 3 / 4);
}

static void further_passes_match(void **state) {
    (void)state;
    gm_report report = check((trial){"alveo", 8 << 20, 130, 65, 8, .rows = 50});
    assert_true(report.cycles > 2 * 16 * 17 * 9);
}

static void wide_rows_fill_the_queue(void **state) {
    (void)state;
    check((trial){"alveo", 0, 2, 3800, 4, .rows = 70});
    check((trial){"alveo", 0, 2, 3900, 4, .rows = 9});
    check((trial){"alveo", 0, 64, 8, 8, .rows = 4000});
}

static void sums_of_the_largest_codes_do_not_wrap(void **state) {
    (void)state;
    check((trial){"test-tiny", 0, 1, 1, 16, 140000, .repeats_one_row = true});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_iterations_match),
        cmocka_unit_test(rows_cross_the_link_once),
        cmocka_unit_test(rows_past_the_memory_are_sent_again),
        cmocka_unit_test(further_passes_match),
        cmocka_unit_test(wide_rows_fill_the_queue),
        cmocka_unit_test(sums_of_the_largest_codes_do_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
