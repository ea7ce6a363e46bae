// SPDX-License-Identifier: Apache-2.0
#include "arguments.h"
#include "report.h"

#include <inttypes.h>
#include <string.h>

static cli_option device_option = {
    "device", "DEVICE", "sim:BOARD?kernel=PATH, or a board (else $GATEMILL_DEVICE)", .letter = 'd'};
static cli_option output_option = {"output", "OUT", "write the reply here, not to standard output",
                                   'o', .role = CLI_OUTPUT};
static cli_option reply_option = {"reply-bytes", "N", "read exactly this much, not until silence",
                                  .role = CLI_SETTING};
static cli_option wait_option = {"wait", "SECONDS", "the silence that ends a reply of unknown size",
                                 .role = CLI_SETTING};
static cli_option timeout_option = {"timeout", "SECONDS",
                                    "the longest wait on the device (10; simulated on sim)",
                                    .role = CLI_SETTING};

static cli_status read_options(gm_stream_file_options *options) {
    size_t reply_bytes = 0;
    if (reply_option.value && strcmp(reply_option.value, "0") != 0)
        CLI_TRY(cli_read_count(&reply_option, &reply_bytes));
    *options =
        (gm_stream_file_options){.has_reply_bytes = reply_option.value, .reply_bytes = reply_bytes};
    if (reply_option.value && wait_option.value)
        return CLI_FAIL(CLI_WRONG_USAGE, "give either --reply-bytes or --wait");
    CLI_TRY(cli_read_positive(&wait_option, &options->wait));
    CLI_TRY(cli_read_positive(&timeout_option, &options->timeout));
    bool prints = !output_option.value || strcmp(output_option.value, "-") == 0;
    return prints ? cli_require_file(&cli_report_option) : CLI_DONE;
}

static void tell(const gm_stream_info *info, const gm_stream_file_report *done) {
    cli_summarise("%" PRIu64 " bytes to %s and %" PRIu64 " back, in %.3f ms (%s)",
                  done->bytes_written, info->is_engine ? "the engine's loopback" : info->device,
                  done->bytes_read, 1e3 * done->device_seconds, info->source);
    if (done->waited && !wait_option.value &&
        done->bytes_read != done->bytes_written / info->in_bytes * info->out_bytes)
        cli_summarise("the reply ended with %.3g seconds of silence; for a slower kernel, give "
                      "--reply-bytes or --wait",
                      done->waited);
    cli_report_text("device", info->device);
    cli_report_text("source", info->source);
    cli_report_number("seconds", done->seconds);
    cli_report_number("device_seconds", done->device_seconds);
    cli_report_number("bytes_to_device", (double)done->bytes_written);
    cli_report_number("bytes_from_device", (double)done->bytes_read);
    cli_report_number("in_bytes", (double)info->in_bytes);
    cli_report_number("out_bytes", (double)info->out_bytes);
}

static cli_status stream_file(char *const *operands) {
    gm_stream_file_options options;
    CLI_TRY(read_options(&options));
    gm_device *device = NULL;
    gm_stream *stream = NULL;
    gm_stream_file_report done;
    gm_status status = gm_device_open_own(device_option.value, &device);
    if (status == GM_OK)
        status = gm_stream_open(device, &stream);
    if (status == GM_OK)
        status = gm_stream_file(stream, operands[0], output_option.value, &options, &done);
    cli_status result = cli_check(status);
    if (status == GM_OK) {
        gm_stream_info info;
        gm_stream_describe(stream, &info);
        tell(&info, &done);
        gm_report split;
        gm_stream_report(stream, &split);
        cli_report_split(&split);
    }
    gm_stream_close(stream);
    gm_device_close(device);
    return result;
}

const cli_command cli_stream = {
    .name = "stream",
    .usage = "IN [-o OUT] -d DEVICE [OPTION...]",
    .purpose = "Send a file's bytes through a stream kernel, and write its reply.",
    .operands = {"IN"},
    .options = (cli_option *const[]){&device_option, &output_option, &reply_option, &wait_option,
                                     &timeout_option, NULL},
    .run = stream_file,
};
