// SPDX-License-Identifier: Apache-2.0
#include "base/memory.h"
#include "base/rows.h"
#include "cpu/kernel.h"
#include "support/check.h"
#include "support/models.h"
#include "support/points.h"

#include <math.h>

// On every instruction set, labels must be exact and this many rows flagged; any, for SIZE_MAX.
static void check_problem(problem *task, size_t flagged) {
    for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa++) {
        if (!gm_isa_is_supported(isa))
            continue;
        gm_kernel *kernel = NULL;
        assert_ok(gm_float_kmeans_create(&task->graph, isa, &kernel));
        gm_outputs outputs = label_rows(kernel, &task->graph, &task->rows);
        size_t found = assert_exact_labels(task, &outputs);
        if (flagged != SIZE_MAX)
            assert_int_equal(found, flagged);
        free_outputs(&outputs);
        gm_kernel_free(kernel);
    }
    free_problem(task);
}

static void labels_are_exact_on_every_kind_of_data(void **state) {
    (void)state;
    for (point_kind points = 0; points < POINTS_KIND_COUNT; points++)
        for (int repeat = 0; repeat < 6 * CENTROIDS_KIND_COUNT; repeat++) {
            problem task = {
                .points = points,
                .centroids = repeat % CENTROIDS_KIND_COUNT,
                .count = (size_t)random_between(1, repeat % 5 ? 400 : 2),
                .columns = (uint32_t)random_between(1, random_between(0, 1) ? 9 : 70),
                .k = (uint32_t)random_between(2, random_between(0, 1) ? 13 : 70),
            };
            make_varied_problem(&task);
            // Only a row whose every distance overflows may be flagged.
            check_problem(&task, points == POINTS_SQUARES_OVERFLOW ? SIZE_MAX : 0);
        }
}

static void labels_are_exact_at_the_ends_of_the_shapes(void **state) {
    (void)state;
    static const uint32_t shapes[][3] = {
        {1, 1, 1},      {100, 1, 1},    {70, 33, 1},   {1, 40, 300},   {3000, 1, 2}, {20000, 3, 4},
        {40, 2, 65536}, {37, 13, 4097}, {9, 3, 30000}, {35, 4099, 17}, {3, 16385, 3}};
    for (size_t shape = 0; shape < GM_COUNT_OF(shapes); shape++)
        for (point_kind points = POINTS_GAUSSIAN; points <= POINTS_CENSUS; points++) {
            problem task = {.points = points,
                            .count = shapes[shape][0],
                            .columns = shapes[shape][1],
                            .k = shapes[shape][2]};
            make_problem(&task);
            check_problem(&task, 0);
        }
}

// Every row lies within a few rounding errors of the plane between two centroids.
static void rows_on_a_boundary_get_the_exact_label(void **state) {
    (void)state;
    for (int repeat = 0; repeat < 40; repeat++) {
        problem task = {.count = 300,
                        .columns = (uint32_t)random_between(1, 100),
                        .k = (uint32_t)random_between(2, 40),
                        .type = GM_FLOAT64};
        make_problem(&task);
        const double *centroids = task.graph.layers->terms[0].weights;
        for (size_t row = 0; row < task.count; row++) {
            const double *a = centroids + random_between(0, task.k - 1) * task.columns;
            const double *b = centroids + random_between(0, task.k - 1) * task.columns;
            double share = 0.5 + ldexp(random_normal(), -(int)random_between(8, 55));
            for (size_t column = 0; column < task.columns; column++)
                ((double *)gm_row_at(&task.rows, row))[column] =
                    share * a[column] + (1 - share) * b[column];
        }
        check_problem(&task, 0);
    }
}

static void only_rows_that_are_not_finite_are_flagged(void **state) {
    (void)state;
    static const float values[] = {NAN, INFINITY, -INFINITY, 3e38F, -1e25F, 1e12F};
    static const uint32_t shapes[][2] = {{1, 1}, {3, 2}, {8, 8}, {37, 1}, {37, 20}, {2, 5000}};
    for (size_t shape = 0; shape < GM_COUNT_OF(shapes); shape++) {
        problem task = {.count = 60, .columns = shapes[shape][0], .k = shapes[shape][1], .gap = 1};
        make_problem(&task);
        for (size_t index = 0; index < GM_COUNT_OF(values); index++)
            ((float *)gm_row_at(&task.rows, 11 * index))[index % task.columns] = values[index];
        check_problem(&task, 3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_are_exact_on_every_kind_of_data),
        cmocka_unit_test(labels_are_exact_at_the_ends_of_the_shapes),
        cmocka_unit_test(rows_on_a_boundary_get_the_exact_label),
        cmocka_unit_test(only_rows_that_are_not_finite_are_flagged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
