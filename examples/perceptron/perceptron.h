// SPDX-License-Identifier: Apache-2.0
// A request is four doubles, and its reply is one.
#pragma once

enum {
    PREDICT = 0, // replies with the output for x0 and x1
    TRAIN = 1,   // learns that the output should be y, and replies with the last batch's loss
    RESET = 2,   // sets the weights to zero, and replies with 0
};

typedef struct request {
    double command, x0, x1, y;
} request;
