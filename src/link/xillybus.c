// SPDX-License-Identifier: Apache-2.0
// xillybus[:READ,WRITE] is a pair of Xillybus streams, or of named pipes.
#include "link/stream.h"

#include "base/memory.h"
#include "base/status.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#define READ_PREFIX "/dev/xillybus_read_"

enum {
    MOST_PAIRS = 16,
    NAME_BYTES = 21, // a URI in a device list has no room for more
    PAIR_BYTES = sizeof "read_,write_" + 2 * (size_t)NAME_BYTES,
    PIPE_BYTES = 1 << 20,
    // The driver asks the card for a part of a buffer only once the buffer before it has come, so a
    // short last part costs one more wait for an interrupt. Reads of this size fit a usual buffer,
    // yet take longer to fill than that wait.
    EVEN_READ_BYTES = 112 << 10,
};

// The shell is in reset while either file is closed, and the driver empties its buffers at `open`.
static gm_status connect_card(gm_duplex_device *device, gm_duplex *stream, double timeout) {
    (void)stream, (void)timeout;
    // Even with O_NONBLOCK, a read waits with no limit for data that the card has announced.
    device->reader.sleeps = true;
    GM_TRY(gm_duplex_open_file(device->system, &device->reader, O_RDONLY));
    gm_status status = gm_duplex_open_file(device->system, &device->writer, O_WRONLY | O_NONBLOCK);
    device->writer.sleeps = status != GM_OK && errno == ENODEV;
    return device->writer.sleeps ? gm_duplex_open_file(device->system, &device->writer, O_WRONLY)
                                 : status;
}

// Discards what an earlier user left unread, and waits for the program at the other end.
static gm_status empty_pipe(gm_system *system, const gm_duplex_file *file, double timeout) {
    uint8_t stale[4096];
    ssize_t count = 0;
    for (double deadline = system->now(system) + timeout; system->now(system) < deadline;) {
        count = system->read(system, file->number, stale, sizeof stale);
        if (count < 0)
            return errno == EAGAIN ? GM_OK : gm_duplex_fault(file->path, errno);
        if (!count)
            system->poll(system, NULL, 0, 1e-3);
    }
    return GM_FAIL(GM_ERROR_DEVICE, "%s %s", file->path,
                   count ? "keeps sending unasked; start the program at its other end again"
                         : "has no writer; start the program at its other end first");
}

static gm_status connect_pipes(gm_duplex_device *device, gm_duplex *stream, double timeout) {
    (void)stream;
    if (device->reader.number >= 0)
        return empty_pipe(device->system, &device->reader, timeout);
    GM_TRY(gm_duplex_open_file(device->system, &device->reader, O_RDONLY | O_NONBLOCK));
    if (flock(device->reader.number, LOCK_EX | LOCK_NB) != 0)
        return gm_duplex_fault(device->reader.path, EBUSY);
    // A pipe that we could read too never raises SIGPIPE. The other one shows when the peer goes.
    GM_TRY(gm_duplex_open_file(device->system, &device->writer, O_RDWR | O_NONBLOCK));
    fcntl(device->reader.number, F_SETPIPE_SZ, PIPE_BYTES);
    fcntl(device->writer.number, F_SETPIPE_SZ, PIPE_BYTES);
    return empty_pipe(device->system, &device->reader, timeout);
}

static long bits_in_name(const char *name) {
    const char *last = strrchr(name, '_');
    long bits = last ? strtol(last + 1, NULL, 10) : 0;
    return bits >= 8 && bits <= 256 && !(bits & (bits - 1)) ? bits : 0;
}

static int widest_first(const void *left, const void *right) {
    long wider = bits_in_name(right) - bits_in_name(left);
    return wider ? (int)wider : strcmp(left, right);
}

// Lists each /dev/xillybus_read_X that has a _write_X as "read_X,write_X", the widest first.
static size_t find_pairs(char pairs[MOST_PAIRS][PAIR_BYTES]) {
    glob_t found = {0};
    size_t count = 0;
    glob(READ_PREFIX "*", GLOB_NOSORT, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc && count < MOST_PAIRS; index++) {
        const char *name = found.gl_pathv[index] + strlen(READ_PREFIX);
        char writer[PATH_MAX];
        struct stat status;
        snprintf(writer, sizeof writer, "/dev/xillybus_write_%s", name);
        if (strlen(name) <= NAME_BYTES && stat(writer, &status) == 0)
            snprintf(pairs[count++], PAIR_BYTES, "read_%.*s,write_%.*s", NAME_BYTES, name,
                     NAME_BYTES, name);
    }
    globfree(&found);
    qsort(pairs, count, PAIR_BYTES, widest_first);
    return count;
}

// A name is a path, or a file in /dev with or without its "xillybus_".
static gm_status find_file(gm_system *system, const char *name, int length, gm_duplex_file *file,
                           struct stat *status) {
    static const char *const prefixes[] = {"/dev/xillybus_", "/dev/", ""};
    size_t prefix = memchr(name, '/', (size_t)length) ? GM_COUNT_OF(prefixes) - 1 : 0;
    for (; prefix < GM_COUNT_OF(prefixes); prefix++) {
        snprintf(file->path, sizeof file->path, "%s%.*s", prefixes[prefix], length, name);
        if (system->stat(system, file->path, status) == 0)
            return GM_OK;
    }
    return gm_duplex_fault(file->path, errno);
}

static gm_status find_device(const char *target, gm_duplex_device *device) {
    char pairs[MOST_PAIRS][PAIR_BYTES];
    if (!*target && !find_pairs(pairs))
        return GM_FAIL(GM_ERROR_DEVICE,
                       "there is no pair of " READ_PREFIX "* and _write_*; check that the card "
                       "holds its bitstream and that xillybus_pcie is loaded");
    target = *target ? target : pairs[0];
    const char *comma = strchr(target, ',');
    if (!comma || comma == target || !comma[1])
        return GM_FAIL(GM_ERROR_USAGE, "name both files, as in xillybus:read_128,write_128");
    struct stat reader, writer;
    GM_TRY(find_file(device->system, target, (int)(comma - target), &device->reader, &reader));
    GM_TRY(find_file(device->system, comma + 1, (int)strlen(comma + 1), &device->writer, &writer));

    if (S_ISCHR(reader.st_mode) && S_ISCHR(writer.st_mode)) {
        long bits = bits_in_name(comma);
        device->word_bytes = bits ? (size_t)bits / 8 : 1;
        device->needs_flush = true;
        device->even_read_bytes = EVEN_READ_BYTES;
        device->check = "that the card holds the right bitstream";
        device->connect = connect_card;
    } else if (S_ISFIFO(reader.st_mode) && S_ISFIFO(writer.st_mode) &&
               (reader.st_ino != writer.st_ino || reader.st_dev != writer.st_dev)) {
        device->word_bytes = 1;
        device->has_no_reset = true;
        device->check = "the program at its other end";
        device->connect = connect_pipes;
    } else {
        return GM_FAIL(GM_ERROR_DEVICE, "%s and %s must be two device files or two named pipes",
                       device->reader.path, device->writer.path);
    }
    return GM_OK;
}

gm_status gm_xillybus_open(gm_system *system, const char *target, gm_duplex **stream) {
    gm_duplex_device device = {.system = system, .read_unit = 1, .takes_any_design = true};
    gm_status status = find_device(target, &device);
    if (status == GM_OK)
        return gm_duplex_create(&device, stream);
    system->destroy(system);
    return status;
}

static gm_status open_link(const gm_uri *uri, gm_link **link) {
    return gm_duplex_link_open(gm_xillybus_open, "xillybus", uri, link);
}

static size_t list(gm_device_info *devices, size_t capacity) {
    char pairs[MOST_PAIRS][PAIR_BYTES] = {""};
    size_t count = find_pairs(pairs);
    count = GM_MAX(count, 1);
    for (size_t index = 0; index < GM_MIN(count, capacity); index++)
        gm_duplex_describe(gm_xillybus_open, "xillybus", pairs[index], &devices[index]);
    return count;
}

const gm_link_kind gm_xillybus_link = {"xillybus", open_link, list};
