// SPDX-License-Identifier: Apache-2.0
// Preloaded, it interrupts a program with a signal every few milliseconds.
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

static void ignore(int number) {
    (void)number;
}

__attribute__((constructor)) static void start_ticking(void) {
    const struct timeval period = {0, 3000};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}
