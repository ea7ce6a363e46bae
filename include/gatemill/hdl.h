// SPDX-License-Identifier: Apache-2.0
// Part of gatemill.h; include that. One model as its own circuit, which takes a row every cycle.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#define GM_CIRCUIT_MAX_WEIGHTS 65536U

// A circuit never changes and needs neither its model nor its rows. Threads may share it.
typedef struct gm_circuit gm_circuit;

typedef enum gm_circuit_emit {
    GM_CIRCUIT_NATURAL, // labels where the model ends in a label, otherwise values
    GM_CIRCUIT_LABELS,
    GM_CIRCUIT_VALUES,
} gm_circuit_emit;

typedef struct gm_circuit_options {
    const char *name;     // of the top unit; NULL is "model"
    const char *language; // "verilog" (NULL), "vhdl" or "c"
    const char *family;   // "generic" (NULL), "xc7", "xcup", "cyclonev" or "ecp5"
    double tolerance;     // 0 is 0.005
    bool exact;           // a tolerance of 0, for integer rows and weights of few bits
    double clock_mhz;     // 0 is the family's usual clock
    size_t multipliers;   // at most so many
    gm_circuit_emit emit;
    bool softmax;   // computes a final softmax, which is otherwise left to the host
    unsigned depth; // adder levels that a layer's sums may take; 0 is a few above the least
} gm_circuit_options;

// What the adders and tables of a circuit, or of one layer, amount to.
typedef struct gm_circuit_size {
    uint64_t adders; // one of three inputs counts as two
    uint64_t multipliers;
    uint64_t tables;
    uint64_t luts;       // modelled, not synthesised
    uint64_t flip_flops; // likewise
} gm_circuit_size;

typedef struct gm_circuit_info {
    const char *name, *language, *family;
    const char *source;    // the file that holds the circuit
    const char *host_step; // "softmax", "log-softmax" or ""
    bool emits_labels;
    size_t inputs, outputs;         // fields; a label is one
    size_t input_bits, output_bits; // of tdata, in whole bytes
    size_t layers;
    gm_circuit_size size;
    unsigned latency_cycles;
    double clock_mhz;      // as asked for
    double modelled_mhz;   // below clock_mhz only where one operation is slower than that
    double search_seconds; // that the search for shared adders took, for this circuit

    // Measured by the netlist interpreter on a sample of the calibration rows.
    size_t rows, held_back_rows, saturated_rows;
    double tolerance;
    double max_error;       // the worst output's, in the units of the tolerance
    double held_back_error; // the same, on the rows that the weights were not fitted to
    double label_agreement; // 0 to 1
} gm_circuit_info;

typedef struct gm_circuit_layer_info {
    const char *name;
    const char *function;
    size_t outputs, live_outputs;
    uint64_t weights, kept_weights;
    unsigned output_bits; // the widest live output's
    unsigned depth;       // in adders
    double deviation;     // the largest error of a live sum, as a share of the layer's range
    gm_circuit_size size;
} gm_circuit_layer_info;

// Fails with GM_ERROR_INPUT where the model has too many weights. gm_circuit_compile does so too,
// but this needs no rows.
GM_API gm_status gm_circuit_check_size(const gm_model *model);
// The result depends on the model, the rows and the options, but not on the number of threads.
GM_API gm_status gm_circuit_compile(const gm_model *model, const gm_rows *calibration,
                                    const gm_circuit_options *options, gm_circuit **circuit);
GM_API void gm_circuit_free(gm_circuit *circuit);

// Strings in the results belong to the circuit.
GM_API void gm_circuit_describe(const gm_circuit *circuit, gm_circuit_info *info);
GM_API gm_status gm_circuit_describe_layer(const gm_circuit *circuit, size_t index,
                                           gm_circuit_layer_info *info);

// Writes the circuit, its test bench and vectors, model.json and model_io.h: all or none.
GM_API gm_status gm_circuit_write(const gm_circuit *circuit, const char *folder);

// The circuit's answer, from the netlist interpreter. `results` gets info.outputs numbers a row,
// after the host's steps. `saturated` may be NULL; it gets 1 where the circuit raises tuser or the
// row did not fit the inputs.
GM_API gm_status gm_circuit_run(const gm_circuit *circuit, const gm_rows *rows, double *results,
                                uint8_t *saturated);

#ifdef __cplusplus
}
#endif
