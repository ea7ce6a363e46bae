// SPDX-License-Identifier: Apache-2.0
// A user's stream kernel, read and checked: Verilog, VHDL, HLS C or a folder from `gatemill hdl`.
#pragma once

#include "link/kernel_build.h"

#define GM_TRANSLATED_FILE "translated.v" // in the scratch folder of a VHDL kernel

// The ports of an RTL kernel, the inputs first.
typedef enum gm_kernel_pin {
    GM_PIN_CLOCK,
    GM_PIN_RESET,
    GM_PIN_IN_DATA,
    GM_PIN_IN_VALID,
    GM_PIN_OUT_READY,
    GM_PIN_IN_READY,
    GM_PIN_OUT_DATA,
    GM_PIN_OUT_VALID,
    GM_PIN_OUT_USER, // may be absent
    GM_PIN_COUNT,
} gm_kernel_pin;

extern const char *const gm_kernel_pin_names[GM_PIN_COUNT];

typedef struct gm_stream_source {
    gm_kernel_source *code; // Verilog or C, as the simulator builds it
    char folder[PATH_MAX];  // of the user's files
    gm_names originals;     // there, where `code` is a translation or a copy of them
    bool is_vhdl, is_model;
    // Places among the ports; port_count for none. C has only the two for data.
    size_t pins[GM_PIN_COUNT];
    size_t in_bytes, out_bytes;     // with the byte for tuser
    const gm_native_kernel *native; // C is built at once, since only that gives its sizes
    char scratch[PATH_MAX];
} gm_stream_source;

// Whether only a stream kernel comes in this form, which gm_kernel_source_read does not take.
bool gm_stream_source_is_special(const char *path);

// Free the source even on failure.
gm_status gm_stream_source_read(const char *path, gm_stream_source *source);
void gm_stream_source_free(gm_stream_source *source);

static inline const gm_kernel_port *gm_stream_port(const gm_stream_source *source,
                                                   gm_kernel_pin pin) {
    const gm_kernel_source *code = source->code;
    return source->pins[pin] < code->port_count ? &code->ports[source->pins[pin]] : NULL;
}
