// SPDX-License-Identifier: Apache-2.0
// A stream kernel in HLS C: one sigmoid neuron in float64, trained by gradient descent.
#include "perceptron.h"

#include <math.h>

enum {
    BATCH = 2,
    WEIGHTS = 3, // the last is the bias
};
static const double RATE = 0.5;

typedef struct neuron {
    double weights[WEIGHTS], gradient[WEIGHTS];
    double loss, last_loss;
    int rows; // of this batch, so far
} neuron;

static void train(neuron *state, const double x[WEIGHTS], double output, double y) {
    double error = output - y, delta = error * output * (1 - output);
    for (int index = 0; index < WEIGHTS; index++)
        state->gradient[index] += x[index] * delta;
    state->loss += error * error / 2;
    if (++state->rows < BATCH)
        return;
    for (int index = 0; index < WEIGHTS; index++) {
        state->weights[index] -= RATE * state->gradient[index] / BATCH;
        state->gradient[index] = 0;
    }
    state->last_loss = state->loss / BATCH;
    state->loss = 0;
    state->rows = 0;
}

void perceptron(const request *in, double *out) {
    static neuron state;
    const double x[WEIGHTS] = {in->x0, in->x1, 1};
    double sum = 0;
    for (int index = 0; index < WEIGHTS; index++)
        sum += state.weights[index] * x[index];
    double output = 1 / (1 + exp(-sum));

    if (in->command == TRAIN)
        train(&state, x, output, in->y);
    else if (in->command == RESET)
        state = (neuron){.rows = 0};
    *out = in->command == PREDICT ? output : state.last_loss;
}
