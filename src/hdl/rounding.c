// SPDX-License-Identifier: Apache-2.0
// Weights are rounded one after another, the least important first, and each takes up what it can
// of the errors before it. A beam of the best partial roundings is kept, by LUTs plus priced error.
#include "hdl/rounding.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/status.h"
#include "hdl/digits.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK = 128, // inputs whose errors are weighed together
    BEAM = 16,
    LANES = 8,
};

static const double QUIET_ROWS = 2; // at its full range, that every input is taken to have had
static const double EVEN_SHARE = 1.0 / 12; // of a squared span: the variance of an even spread
static const double OVERFIT = 0.03;        // damping, for each input a row
static const double DIGIT_BITS =
    2; // that a digit costs beyond its own: a carry, and rounding noise
static const double LARGEST = 0x1p58;

static double dot(const double *left, const double *right, size_t count) {
    double lanes[LANES] = {0}, total = 0;
    size_t index = 0;
    for (; index + LANES <= count; index += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += left[index + lane] * right[index + lane];
    for (; index < count; index++)
        total += left[index] * right[index];
    for (size_t lane = 0; lane < LANES; lane++)
        total += lanes[lane];
    return total;
}

static double total_of(const double *values, size_t count) {
    double total = 0;
    for (size_t index = 0; index < count; index++)
        total += values[index];
    return total;
}

static size_t triangle(size_t size) {
    return size * (size - 1) / 2;
}

// ---- Forms --------------------------------------------------------------------------------------

typedef struct forms_job {
    const gm_study *study;
    const gm_layer *layer;
    const gm_feature *neurons;
    gm_neuron_form *forms;
    double *scratch; // for each thread, a block's columns and one more
    size_t scratch_size;
} forms_job;

// Factors the lower triangle in `links`, with its diagonal in `pivots`, from the last input back.
static void factor_form(double *pivots, double *links, size_t size) {
    for (size_t last = size; last--;) {
        double *row = links + triangle(last);
        pivots[last] = fmax(pivots[last], 1e-200);
        for (size_t index = last; index--;) {
            double link = row[index] / pivots[last], *other = links + triangle(index);
            pivots[index] -= link * row[index];
            for (size_t column = 0; column < index; column++)
                other[column] -= link * row[column];
            row[index] = link;
        }
    }
}

static void form_block(const forms_job *job, uint32_t neuron, uint32_t first, uint32_t size,
                       double *columns) {
    const gm_study *study = job->study;
    const gm_feature *feature = &job->neurons[neuron];
    const gm_neuron_form *form = &job->forms[neuron];
    size_t rows = study->fit_rows;
    double total = total_of(feature->importance, rows), *roots = columns + size * rows;
    double worth = total * total / dot(feature->importance, feature->importance, rows); // in rows
    for (size_t row = 0; row < rows; row++)
        roots[row] = sqrt(feature->importance[row] / total * feature->sum_importance);

    // A watched neuron matters only on rows unlike all of these.
    double quiet_share = feature->is_watched ? EVEN_SHARE : QUIET_ROWS / (double)rows;
    uint32_t *order = form->order + first;
    double sizes[BLOCK], diagonal[BLOCK];
    for (uint32_t input = 0; input < size; input++) {
        gm_synapse synapse = gm_synapse_at(study, job->layer, neuron, first + input);
        const double *values = study->features[synapse.feature].values;
        gm_range reach = gm_study_values(study, synapse.feature);
        double *column = columns + input * rows, span = reach.high - reach.low;
        double mean = dot(values, feature->importance, rows) / total; // which the bias takes
        for (size_t row = 0; row < rows; row++)
            column[row] = (values[row] - mean) * roots[row];
        double own = dot(column, column, rows);
        double least = feature->sum_importance * span * span * quiet_share;
        diagonal[input] = fmax(own, least) * (1 + OVERFIT * size / worth);
        sizes[input] = own * synapse.weight * synapse.weight;
        uint32_t place = input;
        for (; place && sizes[order[place - 1]] > sizes[input]; place--)
            order[place] = order[place - 1];
        order[place] = input;
    }
    double *links = form->links + first / BLOCK * triangle(BLOCK);
    for (uint32_t place = 0; place < size; place++) {
        form->pivots[first + place] = diagonal[order[place]];
        for (uint32_t before = 0; before < place; before++)
            links[triangle(place) + before] =
                dot(columns + order[place] * rows, columns + order[before] * rows, rows);
    }
    factor_form(form->pivots + first, links, size);
}

static void form_neuron(void *context, size_t neuron, unsigned worker) {
    const forms_job *job = context;
    uint32_t fan_in = gm_fan_in(&job->study->graph, job->layer);
    for (uint32_t first = 0; first < fan_in && job->forms[neuron].order; first += BLOCK)
        form_block(job, neuron, first, GM_MIN(BLOCK, fan_in - first),
                   job->scratch + worker * job->scratch_size);
}

gm_status gm_find_neuron_forms(gm_study *study, gm_neuron_form **forms) {
    const gm_graph *graph = &study->graph;
    gm_stash *stash = &study->stash;
    forms_job job = {.study = study, .scratch_size = (BLOCK + 1) * study->fit_rows};
    GM_TAKE(stash, *forms, study->starts[graph->layer_count + 1]);
    GM_TAKE(stash, job.scratch, job.scratch_size * gm_pool_size());
    for (uint32_t index = 0; index < graph->layer_count && !stash->failed; index++) {
        job.layer = &graph->layers[index];
        job.neurons = gm_study_tensor(study, index + 1);
        job.forms = *forms + study->starts[index + 1];
        uint32_t fan_in = gm_fan_in(graph, job.layer);
        for (uint32_t neuron = 0; neuron < job.layer->width; neuron++) {
            if (job.neurons[neuron].is_dead || !(job.neurons[neuron].sum_importance > 1e-150))
                continue;
            GM_TAKE(stash, job.forms[neuron].order, fan_in);
            GM_TAKE(stash, job.forms[neuron].pivots, fan_in);
            GM_TAKE(stash, job.forms[neuron].links,
                    fan_in / BLOCK * triangle(BLOCK) + triangle(fan_in % BLOCK));
        }
        if (!stash->failed)
            gm_pool_run(job.layer->width, form_neuron, &job);
    }
    return stash->failed ? GM_OUT_OF_MEMORY() : GM_OK;
}

// ---- The beam -----------------------------------------------------------------------------------

typedef struct choice {
    double cost; // of the whole partial rounding
    int64_t weight;
    unsigned parent;
} choice;

typedef struct beam {
    choice best[BEAM]; // rising in cost
    unsigned count;
} beam;

static void offer(beam *kept, choice offered) {
    unsigned place = kept->count;
    if (place == BEAM && !(offered.cost < kept->best[--place].cost))
        return;
    kept->count += kept->count < BEAM;
    for (; place && kept->best[place - 1].cost > offered.cost; place--)
        kept->best[place] = kept->best[place - 1];
    kept->best[place] = offered;
}

// Offers the nearest numbers of no digit, one digit, two... `price` is for a squared error of 1.
static void offer_roundings(const gm_rounding *task, const gm_feed *feed, double target,
                            double price, choice start, beam *kept) {
    target = fmin(fmax(target, -LARGEST), LARGEST);
    offer(kept, (choice){start.cost + price * target * target, 0, start.parent});
    if (feed->has_multiplier && feed->bits && fabs(target) >= 1) {
        double grid = ldexp(1, GM_MAX(ilogb(target) + 1 - GM_MULTIPLIER_BITS, 0));
        double weight = round(target / grid) * grid, error = target - weight;
        offer(kept, (choice){start.cost + price * error * error, (int64_t)weight, start.parent});
        return;
    }
    for (double rest = target; feed->bits && fabs(rest) >= 1;) {
        unsigned place = gm_bit_length((uint64_t)fabs(rest) / 2);
        choice nearer = {INFINITY, 0, 0};
        double least = fabs(rest);
        for (unsigned up = 0; up < 2; up++) {
            int bits = gm_digit_bits(feed->bits, place + up, task->cut);
            int64_t digit = (rest < 0 ? -1 : 1) * ((int64_t)1 << (place + up));
            choice next = {start.cost + task->bit_luts * (bits + DIGIT_BITS), start.weight + digit,
                           start.parent};
            double error = fabs(rest - (double)digit);
            if (bits < 1)
                continue;
            offer(kept, (choice){next.cost + price * error * error, next.weight, next.parent});
            if (error < least) {
                least = error;
                nearer = next;
            }
        }
        if (!(price * least * least > task->bit_luts) || isinf(nearer.cost))
            return;
        start = nearer;
        rest = target - (double)start.weight;
    }
}

static void round_block(const gm_rounding *task, uint32_t first, uint32_t size, int64_t *weights) {
    const uint32_t *order = task->form->order + first;
    const double *pivots = task->form->pivots + first;
    const double *links = task->form->links + first / BLOCK * triangle(BLOCK);
    beam steps[BLOCK + 1];
    double errors[2][BEAM][BLOCK];
    steps[0] = (beam){.count = 1};
    for (uint32_t place = 0; place < size; place++) {
        const gm_feed *feed = &task->feeds[first + order[place]];
        beam *next = &steps[place + 1];
        next->count = 0;
        for (unsigned parent = 0; parent < steps[place].count; parent++) {
            double target =
                feed->weight - dot(links + triangle(place), errors[place % 2][parent], place);
            offer_roundings(task, feed, target / feed->unit,
                            pivots[place] * feed->unit * feed->unit / task->noise,
                            (choice){steps[place].best[parent].cost, 0, parent}, next);
        }
        for (unsigned index = 0; index < next->count; index++) {
            double *own = errors[(place + 1) % 2][index];
            memcpy(own, errors[place % 2][next->best[index].parent], place * sizeof *own);
            own[place] = (double)next->best[index].weight * feed->unit - feed->weight;
        }
    }
    for (uint32_t place = size, index = 0; place; index = steps[place--].best[index].parent)
        weights[first + order[place - 1]] = steps[place].best[index].weight;
}

void gm_round_neuron(const gm_rounding *task, int64_t *weights) {
    for (uint32_t first = 0; first < task->fan_in; first += BLOCK)
        round_block(task, first, GM_MIN(BLOCK, task->fan_in - first), weights);
}
