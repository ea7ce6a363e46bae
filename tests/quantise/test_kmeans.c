// SPDX-License-Identifier: Apache-2.0
#include "base/memory.h"
#include "base/rows.h"
#include "cpu/kernel.h"
#include "quantise/centroids.h"
#include "quantise/kmeans.h"
#include "quantise/kmeans_plan.h"
#include "support/check.h"
#include "support/models.h"
#include "support/points.h"
#include "support/typed_rows.h"

#include <math.h>

static const gm_quantise_options IN_CALL = {.tolerance = GM_DEFAULT_TOLERANCE,
                                            .for_one_call = true};
static const gm_quantise_options COMPILED = {.tolerance = GM_DEFAULT_TOLERANCE};

// Returns the share of flagged rows; the others must have the exact label.
static double run_program(const problem *task, const gm_program *program) {
    assert_ok(gm_program_check(program, &task->graph));
    gm_kernel *kernel = NULL;
    assert_ok(gm_int_kmeans_create(program, gm_isa_best(), &kernel));
    gm_outputs outputs = label_rows(kernel, &task->graph, &task->rows);
    size_t flagged = assert_exact_labels(task, &outputs);
    gm_rows first = gm_rows_slice(&task->rows, 0, GM_MIN(task->rows.count, 100));
    assert_matches_reference(program, &task->graph, &first, &outputs);
    free_outputs(&outputs);
    gm_kernel_free(kernel);
    return (double)flagged / (double)task->rows.count;
}

typedef struct outcome {
    uint32_t bits;
    bool lossless;
    double flagged, measured;
} outcome;

static outcome quantise_and_run(problem *task, const gm_quantise_options *options) {
    gm_program *program = NULL;
    assert_ok(gm_quantise_kmeans(&task->graph, &task->rows, options, &program));
    outcome result = {program->input.bits, program->input.lossless, run_program(task, program),
                      program->measured.redone_share};
    gm_program_free(program);
    free_problem(task);
    return result;
}

static outcome solve(problem task, const gm_quantise_options *options) {
    make_problem(&task);
    return quantise_and_run(&task, options);
}

static problem draw_problem(point_kind points, int repeat) {
    problem task = {
        .points = points,
        .centroids = repeat % CENTROIDS_KIND_COUNT,
        .count = (size_t)random_between(1, random_between(0, 3) ? 700 : 3),
        .columns = (uint32_t)random_between(1, random_between(0, 1) ? 5 : 40),
        .k = (uint32_t)random_between(1, random_between(0, 1) ? 9 : 40),
    };
    make_varied_problem(&task);
    return task;
}

// The search would pass over the forms that flag most, and those are where the bounds are tested.
static void every_form_is_exact_where_it_does_not_flag(void **state) {
    (void)state;
    static const gm_kmeans_form forms[] = {{4, .lossless = true},
                                           {8, .lossless = true},
                                           {16, .lossless = true},
                                           {21, .lossless = true},
                                           {.bits = 4},
                                           {.bits = 8},
                                           {.bits = 16},
                                           {.bits = 17},
                                           {.bits = 22},
                                           {18, .drops_low_product = true},
                                           {30, .drops_low_product = true}};
    for (point_kind points = 0; points < POINTS_KIND_COUNT; points++)
        for (int repeat = 0; repeat < 3 * CENTROIDS_KIND_COUNT; repeat++) {
            problem task = draw_problem(points, repeat);
            bool *repeats = must_alloc(task.k, sizeof *repeats);
            assert_ok(gm_centroids_find_repeats(&task.graph, repeats));
            gm_rows seen = gm_rows_slice(&task.rows, 0, 1 + task.count / (1 + repeat % 3 * 8) / 2);
            gm_survey survey;
            assert_ok(gm_survey_rows(&task.graph, &seen, random_between(0, 1),
                                     (gm_trim)random_between(0, GM_TRIM_WILD), &survey));
            for (const gm_kmeans_form *form = forms; form < forms + GM_COUNT_OF(forms); form++) {
                if (form->lossless && form->bits < gm_lossless_bits(&task.graph, &survey))
                    continue;
                gm_program *program = NULL;
                assert_ok(gm_kmeans_make_program(&task.graph, repeats, &survey, *form, &program));
                run_program(&task, program);
                gm_program_free(program);
            }
            free(survey.low);
            free(repeats);
            free_problem(&task);
        }
}

// Each claim that every row was flagged makes the plan look for a costlier form.
static void a_fits_programs_are_exact_where_they_do_not_flag(void **state) {
    (void)state;
    size_t high_only = 0, in_two_terms = 0, lossless = 0;
    for (point_kind points = 0; points < POINTS_KIND_COUNT; points++)
        for (int repeat = 0; repeat < 3 * CENTROIDS_KIND_COUNT; repeat++) {
            problem task = draw_problem(points, repeat);
            gm_kmeans_plan *plan = NULL;
            assert_ok(gm_kmeans_plan_create(&task.graph, &task.rows, &plan));
            for (int iteration = 0; iteration < 2; iteration++) {
                gm_program *program = NULL;
                assert_ok(gm_kmeans_plan_program(plan, &task.graph, 1, &program));
                run_program(&task, program);
                const gm_input_format *format = gm_kmeans_plan_format(plan);
                assert_memory_equal(program->input.gain, format->gain,
                                    task.columns * sizeof(double));
                assert_int_equal(program->input.bits, format->bits);
                lossless += format->lossless;
                in_two_terms += program->layers->term_count == 2;
                high_only += gm_in_halves(format) && program->layers->term_count == 1;
                gm_program_free(program);
            }
            gm_kmeans_plan_free(plan);
            free_problem(&task);
        }
    assert_true(lossless && high_only && in_two_terms);
}

static void a_norm_beyond_the_engines_width_is_refused(void **state) {
    (void)state;
    for (uint32_t columns = 32760; columns <= 32768; columns += 8) {
        problem task = {.count = 2, .columns = columns, .k = 2};
        make_problem(&task);
        gm_survey survey;
        gm_program *program = NULL;
        assert_ok(gm_survey_rows(&task.graph, &task.rows, true, GM_TRIM_NOTHING, &survey));
        assert_ok(gm_kmeans_make_program(&task.graph, (bool[2]){0}, &survey,
                                         (gm_kmeans_form){.bits = GM_MAX_HALVES_BITS}, &program));
        if (columns < 32768)
            assert_ok(gm_program_check(program, &task.graph));
        else
            assert_fails(gm_program_check(program, &task.graph), GM_ERROR_INPUT, "the norm fits");
        gm_program_free(program);
        free(survey.low);
        free_problem(&task);
    }
}

static void the_chosen_form_is_exact_where_it_does_not_flag(void **state) {
    (void)state;
    for (point_kind points = 0; points < POINTS_KIND_COUNT; points++)
        for (int repeat = 0; repeat < 2 * CENTROIDS_KIND_COUNT; repeat++) {
            problem task = draw_problem(points, repeat);
            quantise_and_run(&task, random_between(0, 1) ? &IN_CALL : &COMPILED);
        }
}

static void ordinary_data_is_seldom_flagged(void **state) {
    (void)state;
    static const struct {
        point_kind points;
        uint32_t count, columns, k;
    } cases[] = {
        {POINTS_GAUSSIAN, 4000, 8, 300},     {POINTS_GAUSSIAN, 2000, 64, 200},
        {POINTS_GAUSSIAN, 1000, 2000, 10},   {POINTS_GAUSSIAN, 4000, 1, 600},
        {POINTS_GAUSSIAN, 300, 3, 65536},    {POINTS_GAUSSIAN, 1, 5, 7},
        {POINTS_GAUSSIAN, 500, 5, 1},        {POINTS_PIXELS, 2000, 784, 10},
        {POINTS_HEAVY_TAILS, 5000, 6, 20},   {POINTS_SENTINELS, 5000, 6, 20},
        {POINTS_WILD_SCALES, 5000, 12, 20},  {POINTS_CONSTANT_COLUMNS, 5000, 9, 20},
        {POINTS_TINY, 5000, 6, 20},          {POINTS_HUGE, 5000, 6, 20},
        {POINTS_NEAR_4_MILLION, 5000, 3, 9}, {POINTS_WIDE_UNSIGNED, 5000, 8, 16},
    };
    for (size_t index = 0; index < GM_COUNT_OF(cases); index++) {
        problem task = {cases[index].points, index % 2 ? CENTROIDS_ARE_MEANS : CENTROIDS_ARE_POINTS,
                        cases[index].count, cases[index].columns, .k = cases[index].k};
        outcome result = solve(task, &IN_CALL);
        if (result.flagged >= GM_ORDINARY_REDO_SHARE)
            fail_msg("case %zu flags %.2f%% at %u bits", index, 100 * result.flagged, result.bits);
    }
}

static void whole_numbers_take_the_narrowest_width_without_loss(void **state) {
    (void)state;
    static const struct {
        point_kind points;
        gm_type type;
        unsigned least_bits, bits;
        double scale;
    } cases[] = {
        {POINTS_CENSUS, GM_FLOAT32, 0, 4, 1},         {POINTS_CENSUS, GM_INT64, 0, 4, 1},
        {POINTS_CENSUS, GM_UINT8, 8, 8, 1},           {POINTS_CENSUS, GM_FLOAT64, 16, 16, 1},
        {POINTS_PIXELS, GM_UINT8, 0, 8, 1.0 / 255},   {POINTS_WIDE_UNSIGNED, GM_UINT16, 0, 16, 1},
        {POINTS_NEAR_4_MILLION, GM_FLOAT32, 0, 8, 1},
    };
    for (size_t index = 0; index < GM_COUNT_OF(cases); index++) {
        gm_quantise_options options = IN_CALL;
        options.bits = cases[index].least_bits;
        problem task = {cases[index].points, CENTROIDS_ARE_MEANS,        40001, 8, 8,
                        cases[index].type,   .scale = cases[index].scale};
        outcome result = solve(task, &options);
        if (result.bits != cases[index].bits || !result.lossless || result.flagged > 0.005)
            fail_msg("case %zu flags %.2f%% at %u bits", index, 100 * result.flagged, result.bits);
    }
}

static void exact_ties_are_settled_without_flags(void **state) {
    (void)state;
    outcome census =
        solve((problem){POINTS_CENSUS, .count = 9000, .columns = 3, .k = 60}, &IN_CALL);
    assert_int_equal(census.bits, 4);
    assert_true(census.flagged == 0);
    problem mapped = {POINTS_CENSUS, .count = 9000, .columns = 8,
                      .k = 16,       .offset = 3,   .scale = 0.25};
    assert_true(solve(mapped, &IN_CALL).flagged == 0);

    problem sentinels = {POINTS_WHOLE_WITH_SENTINELS, .count = 9000, .columns = 2, .k = 80};
    outcome in_halves = solve(sentinels, &IN_CALL);
    assert_true(in_halves.bits > 16 && in_halves.lossless);
    assert_true(in_halves.flagged == 0);
}

// In float32, 1e-10 - offset is a whole number, and the row would pass for an exact tie.
static void a_value_a_hair_off_the_grid_is_flagged(void **state) {
    (void)state;
    problem task = {POINTS_CENSUS, .count = 1000, .columns = 1, .k = 2};
    make_problem(&task);
    task.graph.layers->terms[0].weights[0] = -1;
    task.graph.layers->terms[0].weights[1] = 1;
    gm_program *program = NULL;
    assert_ok(gm_quantise_kmeans(&task.graph, &task.rows, &COMPILED, &program));
    *(float *)task.rows.data = 1e-10F;
    assert_true(run_program(&task, program) == 0.001);
    gm_program_free(program);
    free_problem(&task);
}

static void distant_blobs_are_rounded_to_fewer_bits(void **state) {
    (void)state;
    outcome result = solve((problem){POINTS_BLOBS, .count = 20000, .columns = 6, .k = 4}, &IN_CALL);
    assert_true(result.bits < 16 && !result.lossless);
    assert_true(result.flagged < 0.01);
}

static void far_and_repeated_centroids_cost_no_precision(void **state) {
    (void)state;
    problem task = {.count = 5000, .columns = 4, .k = 12};
    make_problem(&task);
    double *centroids = task.graph.layers->terms[0].weights;
    for (size_t column = 0; column < 4; column++) {
        centroids[column] = 1e9;
        centroids[4 + column] = -1e300;
        centroids[12 + column] = centroids[8 + column];
    }
    outcome result = quantise_and_run(&task, &COMPILED);
    assert_int_equal(result.bits, 16);
    assert_true(result.flagged < 0.005);
    assert_true(result.measured == result.flagged);
}

static void a_compiled_program_is_exact_on_rows_of_a_wider_type(void **state) {
    (void)state;
    for (int bits = 0; bits < 24; bits += 2) {
        problem task = {.count = 4000, .columns = 2, .k = 30, .offset = ldexp(1, bits)};
        make_problem(&task);
        double *values = must_alloc(2 * task.count, sizeof *values);
        for (size_t index = 0; index < 2 * task.count; index++)
            values[index] = task.offset + random_normal();
        for (size_t index = 0; index < 2 * (size_t)task.k; index++)
            task.graph.layers->terms[0].weights[index] = random_normal();
        gm_rows narrow = make_typed_rows(values, task.count, 2, GM_FLOAT32, 0);
        free((void *)task.rows.data);
        task.rows = (gm_rows){values, GM_FLOAT64, task.count, 2, 2 * sizeof *values};
        gm_program *program = NULL;
        assert_ok(gm_quantise_kmeans(&task.graph, &narrow, &COMPILED, &program));
        double flagged = run_program(&task, program);
        assert_true(program->input.lossless || flagged < GM_ORDINARY_REDO_SHARE);
        gm_program_free(program);
        free((void *)narrow.data);
        free_problem(&task);
    }
}

static void a_nan_is_named(void **state) {
    (void)state;
    problem task = {.count = 100, .columns = 3, .k = 4};
    make_problem(&task);
    ((float *)gm_row_at(&task.rows, 41))[2] = NAN;
    gm_program *program = NULL;
    assert_fails(gm_quantise_kmeans(&task.graph, &task.rows, &IN_CALL, &program), GM_ERROR_INPUT,
                 "row 42, column 3 is NaN");
    free_problem(&task);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_is_exact_where_it_does_not_flag),
        cmocka_unit_test(a_fits_programs_are_exact_where_they_do_not_flag),
        cmocka_unit_test(a_norm_beyond_the_engines_width_is_refused),
        cmocka_unit_test(the_chosen_form_is_exact_where_it_does_not_flag),
        cmocka_unit_test(ordinary_data_is_seldom_flagged),
        cmocka_unit_test(whole_numbers_take_the_narrowest_width_without_loss),
        cmocka_unit_test(exact_ties_are_settled_without_flags),
        cmocka_unit_test(a_value_a_hair_off_the_grid_is_flagged),
        cmocka_unit_test(distant_blobs_are_rounded_to_fewer_bits),
        cmocka_unit_test(far_and_repeated_centroids_cost_no_precision),
        cmocka_unit_test(a_compiled_program_is_exact_on_rows_of_a_wider_type),
        cmocka_unit_test(a_nan_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
