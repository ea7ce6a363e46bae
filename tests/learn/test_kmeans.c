// SPDX-License-Identifier: Apache-2.0
// The C API of K-means fitting, against plain loops.
#include "base/memory.h"
#include "base/rows.h"
#include "model/evaluate.h"
#include "quantise/centroids.h"
#include "support/check.h"
#include "support/points.h"

#include <math.h>
#include <string.h>

static const char *const DEVICES[] = {"cpu", "emu",
#ifdef GATEMILL_SIM
                                      "sim"
#endif
};

static gm_kmeans_sums make_sums(size_t k, size_t columns) {
    return (gm_kmeans_sums){.sums = must_alloc(k * columns, sizeof(double)),
                            .weights = must_alloc(k, sizeof(double)),
                            .counts = must_alloc(k, sizeof(uint64_t)),
                            .mean = must_alloc(columns, sizeof(double)),
                            .far = must_alloc(k, sizeof(gm_far_row)),
                            .far_values = must_alloc(k * columns, sizeof(double))};
}

static void free_sums(gm_kmeans_sums *sums) {
    void *arrays[] = {sums->sums, sums->weights, sums->counts,
                      sums->mean, sums->far,     sums->far_values};
    for (size_t index = 0; index < GM_COUNT_OF(arrays); index++)
        free(arrays[index]);
}

static void assert_near(double value, double expected, double allowed) {
    if (!(fabs(value - expected) <= allowed))
        fail_msg("%.17g is not within %g of %.17g", value, allowed, expected);
}

static double *draw_weights(size_t count) {
    double *weights = must_alloc(count, sizeof *weights);
    for (size_t row = 0; row < count; row++)
        weights[row] = row % 5 == 4 ? 0 : random_uniform(0.1, 3);
    return weights;
}

static gm_points *hold(gm_device *device, const problem *task, const gm_rows *rows,
                       const double *weights) {
    gm_points_options options = {weights, &task->offset, &task->scale, .offset_count = 1,
                                 .scale_count = task->scale != 0};
    gm_points *points = NULL;
    assert_ok(gm_points_create(device, rows, &options, &points));
    return points;
}

// Checks a step, the score and the distances. `precision` is of the sums, beside the rows' spread.
static void check_step(gm_points *points, const problem *task, const double *weights,
                       double precision) {
    size_t k = task->k, columns = task->columns;
    gm_rows centroids = gm_centroid_rows(&task->graph);
    gm_kmeans_sums sums = make_sums(k, columns), expected = make_sums(k, columns);
    int32_t *labels = must_alloc(task->count, sizeof *labels);
    double *distances = must_alloc(task->count * k, sizeof *distances), inertia = 0;
    double *tensors = must_alloc(columns + k, sizeof *tensors), largest = 0, spread = 0;
    assert_ok(gm_kmeans_step(points, &centroids, &sums));
    assert_ok(gm_kmeans_score(points, &centroids, labels, &inertia));
    assert_ok(gm_kmeans_distances(points, &centroids, GM_FLOAT64, distances));
    for (size_t row = 0; row < task->count; row++) {
        gm_row_read(&task->rows, row, tensors);
        size_t label = (size_t)gm_graph_evaluate(&task->graph, tensors);
        double weight = weights ? weights[row] : 1;
        assert_int_equal(labels[row], label);
        assert_memory_equal(distances + row * k, tensors + columns, k * sizeof(double));
        expected.counts[label]++;
        expected.weights[label] += weight;
        expected.inertia += weight * pow(tensors[columns + label], 2);
        for (size_t column = 0; column < columns; column++) {
            expected.sums[label * columns + column] += weight * tensors[column];
            largest = fmax(largest, fabs(tensors[column]));
            spread = fmax(spread, fabs(tensors[column] - sums.mean[column]));
        }
    }
    assert_memory_equal(sums.counts, expected.counts, k * sizeof(uint64_t));
    assert_near(inertia, expected.inertia, 1e-12 * inertia);
    assert_near(sums.inertia, inertia, 1e-4 * inertia);
    for (size_t at = 0; at < k * columns; at++) {
        double weight = expected.weights[at / columns];
        assert_near(sums.weights[at / columns], weight, 1e-11 * weight);
        assert_near(sums.sums[at], expected.sums[at],
                    weight * (precision * spread + 1e-12 * largest));
    }
    free(tensors);
    free(distances);
    free(labels);
    free_sums(&expected);
    free_sums(&sums);
}

static void steps_agree_with_plain_loops_on_every_kind_of_data(void **state) {
    (void)state;
    for (size_t place = 0; place < GM_COUNT_OF(DEVICES); place++) {
        gm_device *device = NULL;
        assert_ok(gm_device_open(DEVICES[place], &device));
        for (int repeat = 0; repeat < POINTS_KIND_COUNT * (place < 2 ? 8 : 1); repeat++) {
            problem task = {.points = repeat % POINTS_KIND_COUNT,
                            .centroids = (centroid_kind)random_between(0, CENTROIDS_IN_CLOSE_PAIRS),
                            .count = (size_t)random_between(1, place < 2 ? 700 : 100),
                            .columns = (uint32_t)random_between(1, repeat % 2 ? 9 : 40),
                            .k = (uint32_t)random_between(1, 20)};
            if (task.points == POINTS_SQUARES_OVERFLOW || task.points == POINTS_SQUARES_UNDERFLOW)
                continue;
            make_varied_problem(&task);
            task.graph.input.scale[0] = task.scale;
            double *weights = repeat % 3 ? NULL : draw_weights(task.count);
            gm_points *points = hold(device, &task, &task.rows, weights);
            // Later steps move rows between the sums of earlier ones.
            for (int step = 0; step < 3; step++) {
                check_step(points, &task, weights, place ? 4e-9 : 0);
                double *moved = task.graph.layers->terms[0].weights;
                for (size_t at = 0; at + task.columns < (size_t)task.k * task.columns; at++)
                    moved[at] += 0.3 * (moved[at + task.columns] - moved[at]);
            }
            gm_points_free(points);
            free(weights);
            free_problem(&task);
        }
        gm_device_close(device);
    }
}

static void partitions_combine_to_the_fit_of_all_rows(void **state) {
    (void)state;
    enum {
        PARTS = 3,
        K = 6,
        COLUMNS = 5
    };
    static const size_t ends[] = {0, 2, 700, 1500};
    for (int repeat = 0; repeat < 4; repeat++) {
        gm_device *device = NULL;
        assert_ok(gm_device_open(DEVICES[repeat % 2], &device));
        problem task = {POINTS_GAUSSIAN, .count = ends[PARTS], .columns = COLUMNS, .k = K};
        make_problem(&task);
        double *centroids = task.graph.layers->terms[0].weights, whole[K * COLUMNS];
        double *weights = repeat < 2 ? NULL : draw_weights(task.count);
        centroids[0] = centroids[3 * COLUMNS] = 1e4;
        gm_rows start = gm_centroid_rows(&task.graph);
        gm_points *all = hold(device, &task, &task.rows, weights), *parts[PARTS];
        gm_kmeans_result result = {.centroids = whole};
        assert_ok(gm_kmeans_fit(all, K, &(gm_kmeans_options){&start, .tolerance = 1e-3}, &result));

        gm_kmeans_sums sums[PARTS];
        for (size_t part = 0; part < PARTS; part++) {
            gm_rows rows = gm_rows_slice(&task.rows, ends[part], ends[part + 1] - ends[part]);
            parts[part] = hold(device, &task, &rows, weights ? weights + ends[part] : NULL);
            sums[part] = make_sums(K, COLUMNS);
        }
        for (size_t iteration = 1; iteration <= result.iterations; iteration++) {
            gm_kmeans_move move;
            for (size_t part = 0; part < PARTS; part++)
                assert_ok(gm_kmeans_step(parts[part], &start, &sums[part]));
            assert_ok(gm_kmeans_combine(sums, PARTS, K, COLUMNS, 1e-3, centroids, &move));
            assert_int_equal(move.empty_clusters, iteration == 1 ? 2 : 0);
            assert_int_equal(move.converged, iteration == result.iterations);
        }
        for (size_t at = 0; at < GM_COUNT_OF(whole); at++)
            assert_near(centroids[at], whole[at], 1e-7);
        for (size_t part = 0; part < PARTS; part++) {
            gm_points_free(parts[part]);
            free_sums(&sums[part]);
        }
        gm_points_free(all);
        free(weights);
        free_problem(&task);
        gm_device_close(device);
    }
}

// The blobs are far apart, so a greedy start takes one row from each.
static void starts_take_weighty_rows_from_every_blob(void **state) {
    (void)state;
    gm_device *device = NULL;
    assert_ok(gm_device_open("cpu", &device));
    for (int repeat = 0; repeat < 40; repeat++) {
        problem task = {POINTS_BLOBS, .count = (size_t)random_between(100, 900),
                        .columns = (uint32_t)random_between(3, 70), .k = 4};
        make_varied_problem(&task);
        double *weights = draw_weights(task.count), centroids[4 * 70], values[70];
        gm_points *points = hold(device, &task, &task.rows, weights);
        gm_kmeans_options options = {.method = repeat % 4 ? GM_KMEANS_PLUS_PLUS : GM_KMEANS_RANDOM,
                                     .seed = (uint32_t)random_bits(),
                                     .trials = (size_t)random_between(5, 20)};
        size_t rows[4], blobs = 0;
        assert_ok(gm_kmeans_start(points, 4, &options, centroids, rows));
        for (size_t index = 0; index < 4; index++) {
            blobs |= 1U << rows[index] % 4;
            assert_true(weights[rows[index]] > 0 && (!index || rows[index] != rows[index - 1]));
            gm_row_read(&task.rows, rows[index], values);
            assert_true(centroids[index * task.columns] == (values[0] - task.offset) * task.scale);
        }
        assert_true(blobs == 15 || options.method == GM_KMEANS_RANDOM);
        gm_points_free(points);
        free(weights);
        free_problem(&task);
    }
    gm_device_close(device);
}

static gm_status count_down(void *context, const gm_kmeans_progress *progress) {
    assert_true(progress->chosen == 3 || !progress->iteration);
    return --*(int *)context ? GM_OK : GM_ERROR_TIMEOUT;
}

static void an_observer_stops_a_fit_and_the_points_go_on(void **state) {
    (void)state;
    problem task = {.count = 200, .columns = 2, .k = 3};
    make_problem(&task);
    for (size_t place = 0; place < GM_COUNT_OF(DEVICES); place++) {
        gm_device *device = NULL;
        assert_ok(gm_device_open(DEVICES[place], &device));
        gm_points *points = hold(device, &task, &task.rows, NULL);
        double before[6], after[6];
        assert_ok(gm_kmeans_fit(points, 3, NULL, &(gm_kmeans_result){.centroids = before}));
        gm_kmeans_result result = {.centroids = after};
        for (int calls = 1; calls <= 4; calls++) {
            int left = calls;
            gm_kmeans_options options = {.seed = 5, .observer = count_down, .context = &left};
            assert_fails(gm_kmeans_fit(points, 3, &options, &result), GM_ERROR_TIMEOUT, "stopped");
            assert_int_equal(left, 0);
        }
        assert_ok(gm_kmeans_fit(points, 2, NULL, &result));
        assert_ok(gm_kmeans_fit(points, 3, NULL, &result));
        assert_memory_equal(before, after, sizeof before);
        gm_points_free(points);
        gm_device_close(device);
    }
    free_problem(&task);
}

static void bad_weights_are_refused(void **state) {
    (void)state;
    gm_rows rows = {(double[]){1, 2, 3}, GM_FLOAT64, 3, 1, 0};
    gm_device *device = NULL;
    gm_points *points = NULL;
    assert_ok(gm_device_open("cpu", &device));
    double weights[] = {0, -1, 0}, centroids[2];
    gm_points_options options = {.weights = weights};
    assert_fails(gm_points_create(device, &rows, &options, &points), GM_ERROR_INPUT, "row 2");
    weights[1] = 0;
    assert_ok(gm_points_create(device, &rows, &options, &points));
    gm_kmeans_result result = {.centroids = centroids};
    assert_fails(gm_kmeans_fit(points, 2, NULL, &result), GM_ERROR_INPUT, "weight");
    assert_fails(gm_kmeans_fit(points, 3, &(gm_kmeans_options){.start = &rows},
                               &(gm_kmeans_result){.centroids = (double[3]){0}}),
                 GM_ERROR_INPUT, "weight");
    gm_points_free(points);
    gm_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_agree_with_plain_loops_on_every_kind_of_data),
        cmocka_unit_test(partitions_combine_to_the_fit_of_all_rows),
        cmocka_unit_test(starts_take_weighty_rows_from_every_blob),
        cmocka_unit_test(an_observer_stops_a_fit_and_the_points_go_on),
        cmocka_unit_test(bad_weights_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
