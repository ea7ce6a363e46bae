// SPDX-License-Identifier: Apache-2.0
// Teaches the kernel in perceptron.c the function OR, and fails unless it has learnt it.
//   build/examples/perceptron 'sim:ac701?kernel=examples/perceptron'
#include "perceptron.h"

#include <gatemill.h>

#include <err.h>
#include <math.h>
#include <stdio.h>

enum {
    CASES = 4,
    ROWS = 100000,
};

static void check(gm_status status) {
    if (status != GM_OK)
        errx(1, "%s", gm_last_error());
}

static request make_request(int command, int row) {
    return (request){command, row & 1, row >> 1 & 1, row % CASES != 0};
}

int main(int count, char **words) {
    static request requests[ROWS];
    static double losses[ROWS];
    if (count != 2)
        errx(2, "name a device, such as 'sim:ac701?kernel=examples/perceptron'");
    gm_device *device = NULL;
    gm_stream *stream = NULL;
    check(gm_device_open_own(words[1], &device));
    check(gm_stream_open(device, &stream));

    for (int row = 0; row < ROWS; row++)
        requests[row] = make_request(TRAIN, row);
    double start = gm_stream_seconds(stream);
    check(gm_stream_transfer(stream, requests, sizeof requests, losses, sizeof losses, 0));
    gm_stream_info info;
    gm_stream_describe(stream, &info);
    printf("trained on %d rows in %.2f ms (%s); the last batch's loss is %.3g\n", ROWS,
           1e3 * (gm_stream_seconds(stream) - start), info.source, losses[ROWS - 1]);

    int wrong = 0;
    for (int row = 0; row < CASES; row++) {
        request question = make_request(PREDICT, row);
        double output = 0;
        check(gm_stream_transfer(stream, &question, sizeof question, &output, sizeof output, 0));
        printf("%g OR %g = %.4f\n", question.x0, question.x1, output);
        wrong += !(fabs(output - question.y) < 0.1);
    }
    gm_stream_close(stream);
    gm_device_close(device);
    return wrong != 0;
}
