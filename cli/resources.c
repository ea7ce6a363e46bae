// SPDX-License-Identifier: Apache-2.0
// `gatemill report`.
#include "arguments.h"
#include "report.h"

#include <stdio.h>
#include <string.h>

static const char *const FIELDS[GM_RESOURCE_COUNT] = {"lut", "ff", "dsp", "bram", "uram"};

static cli_option board_option = {"board", "BOARD", "the board for a folder from `gatemill hdl`",
                                  .role = CLI_SETTING};
static cli_option estimate_option = {
    "estimate", NULL, "run Yosys even where the vendor's counts are there", .role = CLI_SETTING};

static void print_table(const gm_resources *all) {
    printf("%s (%s), %u unit%s\n%-9s %9s %9s %9s %6s  %-10s  %s\n", all->board, all->part,
           all->units, all->units == 1 ? "" : "s", "", "used", "reserved", "capacity", "full",
           "unit", "source");
    for (gm_resource resource = 0; resource < GM_RESOURCE_COUNT; resource++) {
        const gm_usage *usage = &all->usage[resource];
        if (!usage->unit)
            continue;
        double taken = usage->used.value + usage->as_memory + usage->reserved;
        printf("%-9s %9.10g %9.10g %9.10g %5.1f%%  %-10s  %s\n", FIELDS[resource],
               usage->used.value, usage->reserved, usage->capacity,
               taken ? 100 * taken / usage->capacity : 0, usage->unit, usage->used.source);
        if (usage->as_memory)
            printf("%-9s %9.10g  more, as memories and shift registers\n", "", usage->as_memory);
    }
    if (*all->fmax_mhz.source)
        printf("%-9s %9g %40s%s\n", "fmax_mhz", all->fmax_mhz.value, "", all->fmax_mhz.source);
    if (*all->watts.source)
        printf("%-9s %9g %40s%s\n", "watts", all->watts.value, "", all->watts.source);
    if (all->fits)
        puts("The design fits.");
    else
        printf("The design does not fit: %s.\n", all->advice);
}

static void report_figure(const char *name, const gm_figure *figure) {
    if (!*figure->source)
        return;
    cli_report_number(name, figure->value);
    cJSON_AddStringToObject(cJSON_GetObjectItem(cli_report(), "sources"), name, figure->source);
}

static void report_fields(const gm_resources *all) {
    cJSON *report = cli_report();
    cli_report_text("board", all->board);
    cli_report_number("units", all->units);
    cJSON_AddBoolToObject(report, "fits", all->fits);
    if (!all->fits)
        cli_report_text("advice", all->advice);
    cli_report_text("source", all->usage[GM_LUT].used.source);
    cJSON_AddObjectToObject(report, "sources");
    cJSON *capacity = cJSON_AddObjectToObject(report, "capacity");
    cJSON *reserved = cJSON_AddObjectToObject(report, "reserved");
    cJSON *shell = cJSON_AddObjectToObject(report, "shell");
    cJSON *unit = cJSON_AddObjectToObject(report, "unit");
    for (gm_resource resource = 0; resource < GM_RESOURCE_COUNT; resource++) {
        const gm_usage *usage = &all->usage[resource];
        if (!usage->unit)
            continue;
        report_figure(FIELDS[resource], &usage->used);
        cJSON_AddNumberToObject(capacity, FIELDS[resource], usage->capacity);
        cJSON_AddNumberToObject(reserved, FIELDS[resource], usage->reserved);
        cJSON_AddNumberToObject(shell, FIELDS[resource], usage->in_shell);
        cJSON_AddStringToObject(unit, FIELDS[resource], usage->unit);
    }
    cli_report_number("lut_as_memory", all->usage[GM_LUT].as_memory);
    report_figure("fmax_mhz", &all->fmax_mhz);
    report_figure("watts", &all->watts);
}

static cli_status report_resources(char *const *operands) {
    CLI_TRY(cli_require_file(&cli_report_option));
    gm_resources_options options = {board_option.value, estimate_option.value != NULL};
    gm_resources resources;
    CLI_TRY(cli_check(gm_resources_count(operands[0], &options, &resources)));
    print_table(&resources);
    report_fields(&resources);
    for (char *rest = resources.warnings; rest && *rest;)
        cli_warn("%s", strsep(&rest, "\n"));
    if (!resources.fits)
        cli_warn("the design does not fit %s", resources.board);
    return CLI_DONE;
}

const cli_command cli_resources = {
    .name = "report",
    .usage = "DIR [OPTION...]",
    .purpose = "Show the size, clock and power of a project or hdl folder, and whether it fits.",
    .operands = {"DIR"},
    .options = (cli_option *const[]){&board_option, &estimate_option, NULL},
    .run = report_resources,
};
