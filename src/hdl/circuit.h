// SPDX-License-Identifier: Apache-2.0
// What stands behind the public gm_circuit, and the files that are written from it.
#pragma once

#include "base/file.h"
#include "hdl/design.h"

typedef struct gm_language gm_language;

struct gm_circuit {
    gm_circuit_info info;
    const gm_language *language;
    gm_netlist net;   // in stages; without registers for a language that has no clock
    gm_wire *results; // the outputs, then tuser
    uint64_t *read;   // for each node, the bits that anything reads
    gm_field *inputs, *outputs;
    size_t *input_starts; // each field's first bit
    gm_circuit_layer_info *layers;

    gm_head head;            // that is left to the host
    gm_feature_map host_map; // which follows it
    size_t classes;
    const char **class_names; // or NULL

    // The test bench's rows, and the interpreter's answers.
    size_t vectors;
    uint64_t *vector_codes;   // [input][vectors]
    uint64_t *vector_answers; // [vector][outputs + 1]
    gm_stash stash;
};

struct gm_language {
    const char *name;
    const char *source, *bench; // file names
    const char *comment;        // the mark that opens one
    void (*write_source)(FILE *stream, const gm_circuit *circuit);
    const char *bench_template;
    const char *script_template; // for model.tcl, or NULL
    bool has_clock;
};

extern const gm_language gm_verilog, gm_vhdl, gm_hls_c;

gm_status gm_circuit_make_vectors(gm_circuit *circuit, const gm_study *study);
gm_status gm_check_unit_name(const char *name);

// Writes a template of boards/hdl/ with the circuit's values.
void gm_write_circuit_template(FILE *stream, const gm_circuit *circuit, const char *name);

// These take the circuit as their context.
gm_file_writer gm_write_manifest, gm_write_io_header, gm_write_input_vectors,
    gm_write_output_vectors;
