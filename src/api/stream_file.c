// SPDX-License-Identifier: Apache-2.0
// gm_stream_file, on the stream's public calls.
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/status.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PART_BYTES = 4 << 20
};
// The least silence that ends a reply: on sim, and else where it has a record for each one sent,
// or not.
static const double SIMULATED_WAIT = 1e-3, EVEN_WAIT = 0.05, UNEVEN_WAIT = 1;
static const double DEFAULT_TIMEOUT = 10;

typedef struct job {
    gm_stream *stream;
    gm_stream_info info;
    gm_stream_file_options options;
    const char *input_name;
    int input;
    gm_output output;
    uint8_t *part;
    gm_stream_file_report report;
    double began, device_began;
} job;

static gm_status check_size(const job *work, uint64_t bytes) {
    size_t record = work->info.in_bytes, spare = (size_t)(bytes % record);
    if (spare)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s has %" PRIu64 " bytes, but %s takes only whole records of %zu; drop the "
                       "last %zu, or add %zu",
                       work->input_name, bytes, work->info.device, record, spare, record - spare);
    return GM_OK;
}

static void note_time(job *work) {
    work->report.seconds = gm_now() - work->began;
    work->report.device_seconds = gm_stream_seconds(work->stream) - work->device_began;
}

static size_t room(const job *work) {
    uint64_t left = work->options.reply_bytes - work->report.bytes_read;
    return work->options.has_reply_bytes ? (size_t)GM_MIN(left, PART_BYTES) : PART_BYTES;
}

static gm_status keep(job *work, size_t bytes) {
    if (!bytes)
        return GM_OK;
    work->report.bytes_read += bytes;
    note_time(work);
    fwrite(work->part, 1, bytes, work->output.stream);
    return gm_output_flush(&work->output);
}

// What comes after a reply of a given size is dropped.
static gm_status keep_arrived(job *work) {
    for (size_t bytes = 1; bytes;) {
        GM_TRY(gm_stream_read_some(work->stream, work->part, PART_BYTES, &bytes, 0, 0));
        GM_TRY(keep(work, GM_MIN(bytes, room(work))));
    }
    return GM_OK;
}

static gm_status send_input(job *work) {
    for (;;) {
        ssize_t count = read(work->input, work->part, PART_BYTES);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return gm_file_refused(work->input_name, "read");
        if (!count)
            return check_size(work, work->report.bytes_written);
        GM_TRY(gm_stream_transfer(work->stream, work->part, (size_t)count, NULL, 0,
                                  work->options.timeout));
        work->report.bytes_written += (size_t)count;
        note_time(work);
        GM_TRY(keep_arrived(work));
    }
}

static gm_status read_known(job *work) {
    for (size_t bytes = 0; (bytes = room(work));) {
        GM_TRY(gm_stream_read(work->stream, work->part, bytes, work->options.timeout));
        GM_TRY(keep(work, bytes));
    }
    return GM_OK;
}

static gm_status read_until_silent(job *work) {
    gm_stream_file_report *report = &work->report;
    uint64_t records = report->bytes_written / work->info.in_bytes;
    uint64_t even = records * work->info.out_bytes;
    bool is_real = strcmp(work->info.source, "measured") == 0;
    double pace = report->device_seconds / (double)GM_MAX(records, 1);
    for (size_t bytes = 1; bytes;) {
        double least = !is_real                     ? SIMULATED_WAIT
                       : report->bytes_read == even ? EVEN_WAIT
                                                    : UNEVEN_WAIT;
        report->waited = work->options.wait ? work->options.wait : fmax(least, 2 * pace);
        if (records && !report->bytes_read)
            report->waited = fmax(report->waited, work->options.timeout);
        // Xillybus holds back a read that is larger than what comes.
        uint64_t due = report->bytes_read < even ? even - report->bytes_read : PART_BYTES;
        double before = report->device_seconds;
        GM_TRY(gm_stream_read_some(work->stream, work->part, (size_t)GM_MIN(due, PART_BYTES),
                                   &bytes, report->waited, work->options.timeout));
        GM_TRY(keep(work, bytes));
        pace = fmax(pace, report->device_seconds - before);
    }
    gm_stream_describe(work->stream, &work->info);
    if (work->info.has_ended && report->bytes_read < even)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "%s ended after %" PRIu64 " bytes, for %" PRIu64 " sent; if that is the "
                       "whole reply, give it as --reply-bytes",
                       work->info.device, report->bytes_read, report->bytes_written);
    if (records && !report->bytes_read)
        return GM_FAIL(GM_ERROR_TIMEOUT,
                       "%s took the %" PRIu64 " bytes, but gave no reply before the timeout; if "
                       "none is due, say --reply-bytes 0",
                       work->info.device, report->bytes_written);
    return GM_OK;
}

static gm_status run(job *work, const char *output) {
    struct stat file;
    if (fstat(work->input, &file) == 0 && S_ISREG(file.st_mode))
        GM_TRY(check_size(work, (uint64_t)(file.st_size - lseek(work->input, 0, SEEK_CUR))));
    GM_TRY(gm_output_open(output, &work->output));
    work->began = gm_now();
    work->device_began = gm_stream_seconds(work->stream);
    gm_status status = send_input(work);
    if (status == GM_OK && work->options.has_reply_bytes)
        status = read_known(work);
    else if (status == GM_OK && !work->info.is_engine)
        status = read_until_silent(work);
    return gm_output_close(&work->output, status);
}

gm_status gm_stream_file(gm_stream *stream, const char *input, const char *output,
                         const gm_stream_file_options *options, gm_stream_file_report *report) {
    if (!stream || !input)
        return GM_FAIL(GM_ERROR_USAGE, "the stream or its input is NULL");
    bool is_standard = strcmp(input, "-") == 0;
    job work = {stream, .options = options ? *options : (gm_stream_file_options){0},
                .input_name = is_standard ? "standard input" : input,
                .input = is_standard ? STDIN_FILENO : open(input, O_RDONLY | O_CLOEXEC)};
    if (work.input < 0)
        return gm_file_refused(input, "read");
    work.options.timeout = work.options.timeout ? work.options.timeout : DEFAULT_TIMEOUT;
    gm_stream_describe(stream, &work.info);
    work.part = malloc(PART_BYTES);
    gm_status status = work.part ? run(&work, output) : GM_OUT_OF_MEMORY();
    free(work.part);
    if (!is_standard)
        close(work.input);
    if (report)
        *report = work.report;
    return status;
}
