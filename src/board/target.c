// SPDX-License-Identifier: Apache-2.0
#include "board/target.h"

#include "base/memory.h"
#include "base/status.h"
#include "base/text.h"

#include <string.h>
#include <strings.h>

#define MEMORY(name, luts)                                                                         \
    { name, GM_LUT, luts, true }

static const gm_cell XILINX_CELLS[] = {
    {"LUT*", GM_LUT, 1, false},     {"FD*", GM_FF, 1, false},         {"DSP48*", GM_DSP, 1, false},
    {"RAMB36*", GM_BRAM, 1, false}, {"RAMB18*", GM_BRAM, 0.5, false}, MEMORY("SRL*", 1),
    MEMORY("RAM[36][24]X1S", 1),    MEMORY("RAM[36][24]X1D", 2),      MEMORY("RAM128X1S", 2),
    MEMORY("RAM[36][24]M", 4),      MEMORY("RAM128X1D", 4),           MEMORY("RAM256X1S", 4),
    MEMORY("RAM[0-9]*", 8),         {"URAM288*", GM_URAM, 1, false},  {0},
};

static const gm_cell CYCLONE_CELLS[] = {
    {"MISTRAL_ALUT*", GM_LUT, 1, false},
    {"MISTRAL_FF", GM_FF, 1, false},
    {"MISTRAL_MUL27X27", GM_DSP, 1, false},
    {"MISTRAL_MUL18X18", GM_DSP, 1 / 2.0, false},
    {"MISTRAL_MUL9X9", GM_DSP, 1 / 3.0, false},
    {"MISTRAL_M10K*", GM_BRAM, 1, false},
    MEMORY("MISTRAL_MLAB", 1),
    {0},
};

static const gm_cell ECP5_CELLS[] = {
    {"LUT4", GM_LUT, 1, false},
    {"CCU2C", GM_LUT, 2, false},
    {"TRELLIS_FF", GM_FF, 1, false},
    {"MULT18X18D", GM_DSP, 1, false},
    {"*DP*16KD", GM_BRAM, 1, false},
    MEMORY("TRELLIS_DPR16X4", 6),
    {0},
};

static const gm_family XC7 = {"xc7", "synth_xilinx -family xc7 -flatten -noiopad", XILINX_CELLS,
                              .units = {"LUT6", "flip-flop", "DSP48E1", "RAMB36"}};
static const gm_family XCUP = {"xcup", "synth_xilinx -family xcup -flatten -noiopad", XILINX_CELLS,
                               .units = {"LUT6", "flip-flop", "DSP48E2", "RAMB36", "URAM288"},
                               .has_dsp48e2 = true};
static const gm_family CYCLONE_V = {"cyclonev", "synth_intel_alm -family cyclonev -noiopad",
                                    CYCLONE_CELLS,
                                    .units = {"ALUT", "flip-flop", "DSP block", "M10K"}};
static const gm_family ECP5 = {"ecp5", "synth_ecp5 -nowidelut", ECP5_CELLS,
                               .units = {"LUT4", "flip-flop", "MULT18X18D", "DP16KD"}};

static const gm_chip CHIPS[] = {
    {"ac701", "AC701", "xc7a200tfbg676-2", &XC7, .capacity = {134600, 269200, 740, 365}},
    {"alveo-u50", "Alveo U50", "xcu50-fsvh2104-2-e", &XCUP,
     .capacity = {871680, 1743360, 5952, 1344, 640},
     .platform = "xilinx_u50_gen3x16_xdma_5_202210_1"},
    {"alveo-u55c", "Alveo U55C", "xcu55c-fsvh2892-2L-e", &XCUP,
     .capacity = {1303680, 2607360, 9024, 2016, 960},
     .platform = "xilinx_u55c_gen3x16_xdma_3_202210_1"},
    {"de10-nano", "DE10-Nano", "5CSEBA6U23I7", &CYCLONE_V, .capacity = {83820, 167640, 112, 553}},
    {"ulx3s", "ULX3S", "LFE5U-85F", &ECP5, .capacity = {83640, 83640, 156, 208}},
};

#define ALVEO                                                                                      \
    "xrt", "xrt:gatemill.xclbin", "gm_vitis_shell", {                                              \
        "alveo", "vivado"                                                                          \
    }

static const gm_flow FLOWS[] = {
    {"ac701",
     "xillybus",
     "xillybus",
     "gm_xillybus_shell",
     {"xillybus", "ac701", "vivado"},
     .reserved = {8000, 9000, 0, 20}},
    {"ac701",
     "xdma",
     "xdma",
     "gm_xdma_shell",
     {"xdma", "ac701", "vivado"},
     .reserved = {20000, 24000, 0, 40}},
    {"alveo-u50", ALVEO, .reserved = {170000, 340000, 1040, 230, 96}},
    {"alveo-u55c", ALVEO, .reserved = {160000, 320000, 650, 240}},
    {"de10-nano", "soc", "soc", "gm_avalon_shell", {"de10-nano"}, .reserved = {2000, 3000, 0, 4}},
    {"ulx3s", "serial", "serial", "gm_uart_shell", {"ulx3s"}, .reserved = {0}},
};

gm_status gm_chip_find(const char *board, const gm_chip **chip) {
    char names[128] = "";
    for (*chip = CHIPS; *chip < CHIPS + GM_COUNT_OF(CHIPS); ++*chip) {
        if (strcasecmp(board, (*chip)->board) == 0)
            return GM_OK;
        gm_append(names, sizeof names, "%s%s", *names ? ", " : "", (*chip)->board);
    }
    return GM_FAIL(GM_ERROR_USAGE, "there is no board '%.100s'; choose from %s", board, names);
}

const gm_chip *gm_chip_of_family(const char *family) {
    for (const gm_chip *chip = CHIPS; chip < CHIPS + GM_COUNT_OF(CHIPS); chip++)
        if (strcmp(family, chip->family->name) == 0)
            return chip;
    return NULL;
}

gm_status gm_flow_find(const char *board, const char *link, const gm_flow **flow) {
    char names[128] = "";
    for (*flow = FLOWS; *flow < FLOWS + GM_COUNT_OF(FLOWS); ++*flow) {
        if (strcasecmp(board, (*flow)->board) != 0)
            continue;
        if (!link || strcasecmp(link, (*flow)->link) == 0)
            return GM_OK;
        gm_append(names, sizeof names, "%s%s", *names ? " or " : "", (*flow)->link);
    }
    if (!*names)
        return GM_FAIL(GM_ERROR_USAGE, "there is no project for the board '%.100s'", board);
    return GM_FAIL(GM_ERROR_USAGE, "%s has no link '%.100s'; it has %s", board, link, names);
}
