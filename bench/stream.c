// SPDX-License-Identifier: Apache-2.0
// The measurements of bench/stream.py, which are too short to be timed from Python.
//   bench-stream sim:BOARD BYTES       simulated seconds of a loopback
//   bench-stream pipes BYTES           seconds there and back: the stream's, then a bare loop's
//   bench-stream writes BYTES          the same, where each write takes 8 bytes
#include "gatemill.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PIPE_BYTES = 1 << 20, // as the stream sets them
    ROUNDS = 41,
    MOST_TRIPS = 4096,
    SMALL_WRITE_BYTES = 8,
};
static const double TIMEOUT = 10, ROUND_SECONDS = 0.01;

static uint8_t *request, *reply;
static size_t bytes, write_bytes;
static gm_device *device;
static gm_stream *stream;
static int bare_reader, bare_writer;

static void check(gm_status status) {
    if (status != GM_OK)
        errx(1, "%s", gm_last_error());
}

static void check_reply(void) {
    if (memcmp(request, reply, bytes) != 0)
        errx(1, "the reply differs from the request");
    memset(reply, 0, bytes);
}

static void simulate(const char *uri) {
    check(gm_device_open(uri, &device));
    check(gm_stream_open(device, &stream));
    double start = gm_stream_seconds(stream);
    check(gm_stream_transfer(stream, request, bytes, reply, bytes, TIMEOUT));
    printf("%.9g\n", gm_stream_seconds(stream) - start);
    check_reply();
    gm_stream_close(stream);
    gm_device_close(device);
}

static void through_stream(void) {
    size_t done = 0;
    for (; done + write_bytes < bytes; done += write_bytes)
        check(gm_stream_write(stream, request + done, write_bytes, TIMEOUT));
    check(gm_stream_transfer(stream, request + done, bytes - done, reply, bytes, TIMEOUT));
}

static void *write_bare(void *unused) {
    for (size_t done = 0; done < bytes; done += write_bytes)
        if (write(bare_writer, request + done, write_bytes) != (ssize_t)write_bytes)
            err(1, "write");
    return unused;
}

// What the pipes cannot hold needs a second thread.
static void through_bare_loop(void) {
    pthread_t writer;
    bool has_thread = bytes > PIPE_BYTES && pthread_create(&writer, NULL, write_bare, NULL) == 0;
    if (!has_thread)
        write_bare(NULL);
    for (size_t done = 0; done < bytes;) {
        ssize_t count = read(bare_reader, reply + done, bytes - done);
        if (count <= 0)
            err(1, "read");
        done += (size_t)count;
    }
    if (has_thread)
        pthread_join(writer, NULL);
}

static void echo(const char *from, const char *to) {
    int reader = open(from, O_RDONLY), writer = open(to, O_WRONLY);
    static uint8_t data[PIPE_BYTES];
    ssize_t count = 0;
    do
        count = read(reader, data, sizeof data);
    while (count > 0 && write(writer, data, (size_t)count) == count);
    _exit(0);
}

static int by_size(const void *left, const void *right) {
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

// The median trip, as a mean would count the time of other programs.
static double time_round(void (*trip)(void)) {
    double seconds[MOST_TRIPS], now = gm_now(), deadline = now + ROUND_SECONDS;
    size_t trips = 0;
    do {
        double start = now;
        trip();
        now = gm_now();
        seconds[trips++] = now - start;
    } while (now < deadline && trips < MOST_TRIPS);
    check_reply();
    qsort(seconds, trips, sizeof *seconds, by_size);
    return seconds[trips / 2];
}

// Both use the same pipes and the same echoing process, in turns. It prints a line a round.
static void compare_on_pipes(void) {
    char folder[] = "/tmp/gatemill-bench-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0 || mkfifo("up", 0600) || mkfifo("down", 0600))
        err(1, "%s", folder);
    if (fork() == 0)
        echo("down", "up");
    check(gm_device_open_own("xillybus:./up,./down", &device));
    check(gm_stream_open(device, &stream));
    bare_reader = open("up", O_RDONLY);
    bare_writer = open("down", O_WRONLY);
    unlink("up");
    unlink("down");
    rmdir(folder);
    for (int round = 0; round < ROUNDS; round++) {
        double ours = time_round(through_stream);
        printf("%.9g %.9g\n", ours, time_round(through_bare_loop));
    }
    gm_stream_close(stream);
    gm_device_close(device);
    close(bare_writer);
    wait(NULL);
}

int main(int count, char **words) {
    if (count != 3)
        errx(2, "run bench/stream.py");
    bytes = strtoul(words[2], NULL, 10);
    write_bytes = strcmp(words[1], "writes") == 0 ? SMALL_WRITE_BYTES : bytes;
    request = gm_alloc(bytes, 1);
    reply = gm_alloc(bytes, 1);
    if (!request || !reply)
        errx(1, "out of memory");
    uint64_t seed = 1;
    for (size_t index = 0; index < bytes; index++)
        request[index] = (uint8_t)gm_random_next(&seed);
    if (strncmp(words[1], "sim", 3) == 0)
        simulate(words[1]);
    else
        compare_on_pipes();
    return 0;
}
