// SPDX-License-Identifier: Apache-2.0
#include "kmeans_progress.h"

#include "report.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"
#define SECONDS_BETWEEN_DRAWS 0.1

enum {
    BAR_WIDTH = 20,
    GRACE_SECONDS = 1, // for the iteration in progress, after Ctrl-C
};

static volatile sig_atomic_t interrupted, is_drawn;

double cli_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void clear_bar(void) {
    if (is_drawn)
        is_drawn = write(STDERR_FILENO, CLEAR_LINE, sizeof CLEAR_LINE - 1) < 0;
}

// SIGINT has its default action again by now.
static void give_up(int number) {
    (void)number;
    clear_bar();
    raise(SIGINT);
}

static void note_interrupt(int number) {
    (void)number;
    interrupted = true;
    alarm(GRACE_SECONDS);
}

static void draw(const cli_progress *progress, const gm_kmeans_progress *now) {
    const gm_kmeans_options *options = progress->options;
    size_t done = now->iteration ? now->iteration : now->chosen;
    size_t all = now->iteration ? options->max_iterations : progress->k;
    int filled = (int)(BAR_WIDTH * (double)done / (double)all);
    cli_words run = options->restarts > 1
                        ? cli_format("run %zu/%zu ", now->restart + 1, options->restarts)
                        : (cli_words){""};
    cli_words inertia =
        now->iteration ? cli_format(", inertia %.7g", now->inertia) : (cli_words){""};
    cli_words line =
        cli_format("%s[%-*.*s] %s %zu/%zu%s", run.text, BAR_WIDTH, filled, "####################",
                   now->iteration ? "iteration" : "k-means++", done, all, inertia.text);
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    is_drawn = true;
    // A line that wraps could not be cleared; a width of 0 is unknown, and cuts nothing.
    fprintf(stderr, CLEAR_LINE "%.*s", size.ws_col - 1, line.text);
}

static gm_status observe(void *context, const gm_kmeans_progress *now) {
    cli_progress *progress = context;
    if (progress->on_terminal && cli_seconds() >= progress->drawn_at + SECONDS_BETWEEN_DRAWS) {
        draw(progress, now);
        progress->drawn_at = cli_seconds();
    }
    return interrupted ? GM_ERROR_STOPPED : GM_OK;
}

void cli_progress_begin(cli_progress *progress, size_t k, gm_kmeans_options *options) {
    *progress =
        (cli_progress){k, options, .on_terminal = isatty(STDERR_FILENO) && !cli_quiet_option.value};
    options->observer = observe;
    options->context = progress;
    sigaction(SIGINT, NULL, &progress->interrupt_before);
    if (progress->interrupt_before.sa_handler == SIG_IGN)
        return;
    int once = SA_RESETHAND | SA_RESTART;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up, .sa_flags = once}, NULL);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = once}, NULL);
}

bool cli_progress_end(const cli_progress *progress) {
    sigaction(SIGINT, &progress->interrupt_before, NULL);
    clear_bar();
    return !interrupted;
}

void cli_end_if_interrupted(void) {
    if (interrupted)
        raise(SIGINT);
}
