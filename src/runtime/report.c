// SPDX-License-Identifier: Apache-2.0
#include "runtime/span.h"

#include "base/memory.h"

void gm_call_end(const gm_span *call, gm_report *report, double operations) {
    report->seconds = gm_span_end(call);
    if (!report->source) {
        report->source = "measured";
        report->device_seconds = report->seconds;
    }
    if (report->device_seconds > 0)
        report->gops = operations / report->device_seconds / 1e9;
}

void gm_report_add(gm_report *total, const gm_report *part) {
    double operations = total->gops * total->device_seconds + part->gops * part->device_seconds;
    total->device = part->device ? part->device : total->device;
    total->source = part->source ? part->source : total->source;
    total->warning = total->warning ? total->warning : part->warning;
    total->bits = GM_MAX(total->bits, part->bits);
    total->deviation = GM_MAX(total->deviation, part->deviation);
    total->clock_mhz = GM_MAX(total->clock_mhz, part->clock_mhz);
    total->peak_macs_per_cycle = GM_MAX(total->peak_macs_per_cycle, part->peak_macs_per_cycle);
    total->rows += part->rows;
    total->flagged_rows += part->flagged_rows;
    total->redone_rows += part->redone_rows;
    total->seconds += part->seconds;
    total->device_seconds += part->device_seconds;
    total->gops = total->device_seconds > 0 ? operations / total->device_seconds : 0;
    total->bytes_to_device += part->bytes_to_device;
    total->bytes_from_device += part->bytes_from_device;
    total->cycles += part->cycles;
    total->busy_cycles += part->busy_cycles;
    total->input_stall_cycles += part->input_stall_cycles;
    total->output_stall_cycles += part->output_stall_cycles;
    for (int stage = 0; stage < GM_STAGES; stage++)
        total->stage_seconds[stage] += part->stage_seconds[stage];
}
