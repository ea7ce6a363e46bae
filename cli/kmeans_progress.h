// SPDX-License-Identifier: Apache-2.0
// The progress bar of a K-means fit, and Ctrl-C during it.
#pragma once

#include "gatemill.h"

#include <signal.h>

typedef struct cli_progress {
    size_t k;
    const gm_kmeans_options *options; // with the restarts and the most iterations filled in
    bool on_terminal;
    double drawn_at;
    struct sigaction interrupt_before;
} cli_progress;

// On a clock that never steps back.
double cli_seconds(void);

// Makes itself the options' observer. Until its end, Ctrl-C stops the fit between two iterations.
void cli_progress_begin(cli_progress *progress, size_t k, gm_kmeans_options *options);
// Takes the bar away, and returns false after a Ctrl-C.
bool cli_progress_end(const cli_progress *progress);
// Once the device is closed: dies of a Ctrl-C that was held back, as the shell expects.
void cli_end_if_interrupted(void);
