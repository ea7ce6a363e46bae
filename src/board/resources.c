// SPDX-License-Identifier: Apache-2.0
// gm_resources_count: whose figures count, whether they fit, and what to reduce.
#include "base/status.h"
#include "base/text.h"
#include "board/vendor_report.h"
#include "board/yosys.h"

#include <math.h>

// Beyond this share of the logic, routers begin to fail.
static const double CROWDED = 0.85;

static const struct remedy {
    const char *name;
    const char *for_engine, *for_model;
} REMEDIES[GM_RESOURCE_COUNT] = {
    {"LUTs", "halve LANES", "raise --tolerance, or move multipliers into DSPs with --dsp"},
    {"flip-flops", "halve LANES", "lower --clock"},
    {"DSPs", "halve LANES", "lower --dsp"},
    {"block RAMs", "halve WEIGHT_WORDS or ROW_WORDS", "raise --tolerance"},
    {"UltraRAMs", "halve WEIGHT_WORDS or ROW_WORDS", "raise --tolerance"},
};

static double design_needs(const gm_usage *usage) {
    return usage->used.value + usage->as_memory;
}

static double share_of_room(const gm_usage *usage) {
    return design_needs(usage) ? design_needs(usage) / (usage->capacity - usage->reserved) : 0;
}

static void advise(const gm_design *design, gm_resource scarcest, gm_resources *resources) {
    char *advice = resources->advice;
    size_t size = sizeof resources->advice;
    for (gm_resource resource = 0; resource < GM_RESOURCE_COUNT; resource++) {
        const gm_usage *usage = &resources->usage[resource];
        if (share_of_room(usage) > 1)
            gm_append(advice, size, "%s%.0f %s where %.0f are free",
                      *advice ? ", and " : "it needs ", ceil(design_needs(usage)),
                      REMEDIES[resource].name, usage->capacity - usage->reserved);
    }
    // The vendor's counts include its platform, which fewer units do not shrink.
    gm_usage scarce = resources->usage[scarcest];
    if (design->flow && !scarce.reserved) {
        scarce.reserved = design->flow->reserved[scarcest];
        scarce.used.value -= scarce.reserved;
    }
    double units = floor(design->units / share_of_room(&scarce));
    if (!design->flow)
        gm_append(advice, size,
                  "; %s, or use a smaller model or the engine of `gatemill project`, which takes "
                  "any size",
                  REMEDIES[scarcest].for_model);
    else if (units >= 1 && units < design->units)
        gm_append(advice, size, "; reduce --units to %.0f, or make each smaller with --only",
                  units);
    else
        gm_append(advice, size, "; %s in rtl/gm_engine.sv, or leave parts out with --only",
                  REMEDIES[scarcest].for_engine);
}

static void judge(const gm_design *design, gm_resources *resources) {
    gm_resource scarcest = 0;
    for (gm_resource resource = 1; resource < GM_RESOURCE_COUNT; resource++)
        if (share_of_room(&resources->usage[resource]) > share_of_room(&resources->usage[scarcest]))
            scarcest = resource;
    resources->fits = share_of_room(&resources->usage[scarcest]) <= 1;
    if (!resources->fits)
        advise(design, scarcest, resources);
    else if (!*resources->fmax_mhz.source && share_of_room(&resources->usage[GM_LUT]) > CROWDED)
        gm_append(resources->warnings, sizeof resources->warnings,
                  "the design takes over %.0f%% of the free LUTs, and may not route\n",
                  100 * CROWDED);
}

static void clear_usage(const gm_chip *chip, gm_resources *resources) {
    for (gm_resource resource = 0; resource < GM_RESOURCE_COUNT; resource++)
        resources->usage[resource] =
            (gm_usage){.capacity = chip->capacity[resource], .unit = chip->family->units[resource]};
}

static gm_status count(const char *folder, const gm_design *design, bool estimate,
                       gm_resources *resources) {
    *resources = (gm_resources){
        .board = design->chip->board, .part = design->chip->part, .units = design->units};
    clear_usage(design->chip, resources);
    GM_TRY(gm_vendor_reports_read(folder, design->changed, resources));
    if (estimate || !*resources->usage[GM_LUT].used.source) {
        clear_usage(design->chip, resources);
        gm_status status = gm_yosys_count(design, resources->usage);
        if (status != GM_OK) {
            gm_prefix_error("%s", folder);
            return status;
        }
        for (gm_resource resource = 0; design->flow && resource < GM_RESOURCE_COUNT; resource++)
            resources->usage[resource].reserved = design->flow->reserved[resource];
    } else if (fabs(resources->usage[GM_DSP].capacity / design->chip->capacity[GM_DSP] - 1) >
               0.05) {
        gm_append(resources->warnings, sizeof resources->warnings,
                  "the vendor's counts, and so the verdict, are for another FPGA than %s's\n",
                  resources->board);
    }
    judge(design, resources);
    return GM_OK;
}

gm_status gm_resources_count(const char *folder, const gm_resources_options *options,
                             gm_resources *resources) {
    if (!folder || !resources)
        return GM_FAIL(GM_ERROR_USAGE, "the folder or the result is NULL");
    gm_design design;
    GM_TRY(gm_design_read(folder, options ? options->board : NULL, &design));
    gm_status status = count(folder, &design, options && options->estimate, resources);
    gm_names_free(&design.sources);
    return status;
}
