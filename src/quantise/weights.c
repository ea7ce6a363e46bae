// SPDX-License-Identifier: Apache-2.0
#include "quantise/weights.h"

#include "base/memory.h"
#include "base/pool.h"

#include <math.h>

enum {
    TASK_WEIGHTS = 1 << 14,
    LANES = 4, // partial sums, so that the compiler may use vectors
};

// The rest of the accumulator is for what rounding adds to the weights and the bias.
static const double USABLE_SUM = 0.75;
static const double LEAST_STEP = 1e-250;

// One output's weights in one term, beside the coding of the features that they multiply.
typedef struct weight_run {
    size_t count;
    const double *weights, *step, *mean, *mean_code;
    int16_t *rounded;
} weight_run;

typedef struct layer_job layer_job;
struct layer_job {
    const gm_draft *draft;
    uint32_t index;
    gm_neuron *neurons;
    void (*visit)(const layer_job *job, uint32_t output);
    size_t task_outputs;
};

static const gm_layer *float_layer(const layer_job *job) {
    return &job->draft->calibration->graph->layers[job->index];
}

static weight_run run_of(const layer_job *job, uint32_t position, uint32_t output) {
    const gm_term *term = &float_layer(job)->terms[position];
    const gm_int_term *rounded = &job->draft->program->layers[job->index].terms[position];
    bool dense = term->kind == GM_TERM_DENSE;
    size_t count = dense ? rounded->columns : 1, first = dense ? 0 : output;
    gm_coding source = gm_tensor_coding(job->draft, term->source);
    return (weight_run){
        .count = count,
        .weights = term->weights + output * count,
        .step = source.step + first,
        .mean = source.mean + first,
        .mean_code = source.mean_code + first,
        .rounded = rounded->weights + output * count,
    };
}

static void visit_outputs(void *context, size_t task, unsigned worker) {
    (void)worker;
    const layer_job *job = context;
    size_t end = GM_MIN((task + 1) * job->task_outputs, float_layer(job)->width);
    for (size_t output = task * job->task_outputs; output < end; output++)
        job->visit(job, (uint32_t)output);
}

static void visit_layer(layer_job *job) {
    job->task_outputs = gm_divide_up(TASK_WEIGHTS, run_of(job, 0, 0).count);
    gm_pool_run(gm_divide_up(float_layer(job)->width, job->task_outputs), visit_outputs, job);
}

typedef struct survey_lanes {
    double largest[LANES], total[LANES], sum[LANES], magnitude[LANES];
} survey_lanes;

static inline void survey_weight(const weight_run *run, size_t input, survey_lanes *lanes,
                                 size_t lane) {
    double effect = fabs(run->weights[input] * run->step[input]);
    double product = run->weights[input] * run->mean[input];
    lanes->largest[lane] = GM_MAX(lanes->largest[lane], effect);
    lanes->total[lane] += effect;
    lanes->sum[lane] += product;
    lanes->magnitude[lane] += fabs(product);
}

static void survey_neuron(const layer_job *job, uint32_t output) {
    survey_lanes lanes = {0};
    for (uint32_t position = 0; position < float_layer(job)->term_count; position++) {
        weight_run run = run_of(job, position, output);
        size_t input = 0;
        for (; input + LANES <= run.count; input += LANES)
            for (size_t lane = 0; lane < LANES; lane++)
                survey_weight(&run, input + lane, &lanes, lane);
        for (; input < run.count; input++)
            survey_weight(&run, input, &lanes, 0);
    }
    double bias = float_layer(job)->bias[output];
    gm_neuron neuron = {.mean_sum = bias, .magnitude = fabs(bias)};
    for (size_t lane = 0; lane < LANES; lane++) {
        neuron.largest_effect = GM_MAX(neuron.largest_effect, lanes.largest[lane]);
        neuron.total_effect += lanes.total[lane];
        neuron.mean_sum += lanes.sum[lane];
        neuron.magnitude += lanes.magnitude[lane];
    }
    job->neurons[output] = neuron;
}

void gm_survey_weights(const gm_draft *draft, uint32_t index, gm_neuron *neurons) {
    visit_layer(&(layer_job){draft, index, neurons, survey_neuron, 0});
}

double gm_least_weight_step(const gm_draft *draft, const gm_neuron *neuron, double distance) {
    double largest_code = 1U << (draft->program->bits - 1);
    // The codes count twice, since the bias takes back what they add at their means.
    double worst = fabs(distance) + 2 * largest_code * neuron->total_effect;
    double for_sums = worst / (USABLE_SUM * (double)gm_sum_limit(draft->program));
    return fmax(fmax(neuron->largest_effect / (largest_code - 1), for_sums), LEAST_STEP);
}

// Returns what the rounded weights add at the sources' means.
static double round_run(const weight_run *run, double inverse_step) {
    double sum = 0;
    for (size_t input = 0; input < run->count; input++) {
        double exact = run->weights[input] * run->step[input] * inverse_step;
        double rounded = (exact + 0x1.8p52) - 0x1.8p52; // to the nearest, without a call
        run->rounded[input] = (int16_t)rounded;
        sum += rounded * run->mean_code[input];
    }
    return sum;
}

static void round_neuron(const layer_job *job, uint32_t output) {
    const gm_neuron *neuron = &job->neurons[output];
    double bias = (neuron->mean_sum - neuron->origin) / neuron->weight_step + neuron->half;
    for (uint32_t position = 0; position < float_layer(job)->term_count; position++) {
        weight_run run = run_of(job, position, output);
        bias -= round_run(&run, 1 / neuron->weight_step);
    }
    job->draft->program->layers[job->index].bias[output] = llround(bias);
}

void gm_round_weights(const gm_draft *draft, uint32_t index, gm_neuron *neurons) {
    visit_layer(&(layer_job){draft, index, neurons, round_neuron, 0});
}
