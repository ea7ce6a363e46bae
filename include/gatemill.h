// SPDX-License-Identifier: Apache-2.0
// Gatemill: K-means and neural networks on FPGAs and on the CPU.
//
// The usual program calls gm_device_open, gm_model_load and gm_session_create once, then gm_run as
// often as it needs. The library never prints and never exits. Every options struct may be NULL,
// and its zero value asks for the defaults. Every function that frees accepts NULL.
//
// Threads: devices and models may be shared by any number of sessions and threads, but a model must
// not be changed while a session uses it. A session serves one call at a time; others wait.
#ifndef GATEMILL_H
#define GATEMILL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GM_VERSION "0.1.0"
#define GM_API __attribute__((visibility("default")))

// ---- Errors -------------------------------------------------------------------------------------

typedef enum gm_status {
    GM_OK = 0,
    GM_ERROR_USAGE,     // an argument or option makes no sense, whatever the files hold
    GM_ERROR_INPUT,     // a file or a row is damaged, unsupported or of the wrong shape
    GM_ERROR_IO,        // the system refused a read or a write
    GM_ERROR_MEMORY,    // an allocation failed
    GM_ERROR_DEVICE,    // the device is absent or gave a wrong reply
    GM_ERROR_TIMEOUT,   // the device did not answer in time
    GM_ERROR_TOLERANCE, // no number format keeps the model within the tolerance
    GM_ERROR_STOPPED,   // a progress function or gm_session_abandon asked to stop
} gm_status;

// The message of this thread's last failed call: one line, valid until its next failed call.
GM_API const char *gm_last_error(void);
GM_API const char *gm_version(void);

// ---- Rows ---------------------------------------------------------------------------------------

typedef enum gm_type {
    GM_FLOAT32,
    GM_FLOAT64,
    GM_UINT8,
    GM_INT8,
    GM_UINT16,
    GM_INT16,
    GM_UINT32,
    GM_INT32,
    GM_UINT64,
    GM_INT64,
} gm_type;

// A view of a matrix that the caller owns: one sample a row, each row contiguous.
typedef struct gm_rows {
    const void *data;
    gm_type type;
    size_t count;
    size_t columns;
    size_t stride; // bytes from one row to the next; 0 where rows follow each other
} gm_rows;

// ---- Files --------------------------------------------------------------------------------------

// Every file that the library writes appears whole or not at all. NULL or "-" is standard output.

// Fails now where writing `path` would fail later, and changes nothing.
GM_API gm_status gm_file_check_writable(const char *path);
// Writes the text and a newline.
GM_API gm_status gm_file_write_text(const char *path, const char *text);
// The files that this thread writes between the two calls appear together, or with keep = false
// not at all. Standard output, devices and pipes are written at once.
GM_API void gm_files_begin(void);
GM_API gm_status gm_files_end(bool keep);

// ---- Tables -------------------------------------------------------------------------------------

typedef struct gm_table gm_table;

typedef enum gm_header {
    GM_HEADER_DETECT,
    GM_HEADER_YES,
    GM_HEADER_NO,
} gm_header;

typedef struct gm_table_options {
    const char *columns;      // "2-9,12" from 1, or header names; NULL takes all
    const char *label_column; // kept out of the features, and read as labels
    size_t rows;              // the first so many; 0 takes all
    bool transpose;           // samples are the file's columns
    gm_header header;
    bool decimal_comma;   // 1,234 is 1.234, where nothing else in the file tells
    const char *variable; // of a .mat file; NULL takes its only matrix
    // Reads so many rows at a time; 0 reads all. Text that is transposed, an array that is stored
    // feature by feature, and a .mat file come in one part anyway.
    size_t part_rows;
} gm_table_options;

// Reads CSV, TSV, NPY, IDX or a matrix in .mat, plain or gzipped. "-" is standard input. Here and
// for labels and models, the path FILE.mat:NAME names a variable.
GM_API gm_status gm_table_read(const char *path, const gm_table_options *options, gm_table **table);
// The view lives until the table's next part is read, or the table is freed.
GM_API gm_rows gm_table_rows(const gm_table *table);
// While there may be more, gm_table_next replaces the rows by the next part, which may have a wider
// type. The last part may be empty.
GM_API bool gm_table_has_more(const gm_table *table);
GM_API gm_status gm_table_next(gm_table *table);
GM_API void gm_table_free(gm_table *table);

// Writes .npy or .tsv where the path ends in that, otherwise CSV. Text has no header, and its
// numbers read back exactly. As a vector, rows of one column become an array of one axis.
GM_API gm_status gm_rows_write(const char *path, const gm_rows *rows, bool as_vector);

// What labels may be. Elsewhere a label is an index into these.
typedef struct gm_classes {
    size_t count;
    const char *const *names; // NULL names them 0, 1, 2...
} gm_classes;

// Lists the classes that occur among a table's labels, or in a file of labels for `count` rows:
// numbers in rising order, then other names. Release the result with gm_classes_free.
GM_API gm_status gm_table_classes(const gm_table *table, gm_classes **classes);
// Also fills in `labels`, unless that is NULL, so that a pipe need not be read twice.
GM_API gm_status gm_labels_classes(const char *path, const gm_table_options *options, size_t count,
                                   gm_classes **classes, int32_t *labels);
GM_API void gm_classes_free(gm_classes *classes);

// Gives the class of each row of a table that was read with a label_column.
GM_API gm_status gm_table_labels(const gm_table *table, const gm_classes *classes, int32_t *labels);
// Reads `count` labels, as numbers, names or one-hot rows, for a table read with these options.
GM_API gm_status gm_labels_read(const char *path, const gm_table_options *options,
                                const gm_classes *classes, size_t count, int32_t *labels);
// Writes each label's name. A .npy file holds integers: the names if all are, otherwise the
// indices.
GM_API gm_status gm_labels_write(const char *path, const gm_classes *classes, size_t count,
                                 const int32_t *labels);

// Writes as gm_rows_write and gm_labels_write do, a part at a time. The file appears when the
// writer is closed with `keep`. Closing frees it, whatever the result.
typedef struct gm_writer gm_writer;

// Fails, as opening would, where the name promises a format that is not written, such as .gz.
GM_API gm_status gm_writer_check_name(const char *path);
GM_API gm_status gm_writer_open(const char *path, gm_writer **writer);
GM_API gm_status gm_writer_add_rows(gm_writer *writer, const gm_rows *rows, bool as_vector);
GM_API gm_status gm_writer_add_labels(gm_writer *writer, const gm_classes *classes, size_t count,
                                      const int32_t *labels);
GM_API gm_status gm_writer_close(gm_writer *writer, bool keep);

// ---- Models -------------------------------------------------------------------------------------

typedef struct gm_model gm_model;

typedef struct gm_model_info {
    bool is_kmeans;
    bool ends_in_label; // labels are its natural output
    bool is_compiled;
    size_t inputs;
    size_t outputs; // values a row; K for K-means
    size_t classes;
    size_t layers;
    uint64_t parameters;
    gm_type value_type;  // of gm_outputs.values: GM_FLOAT32 or GM_FLOAT64
    const char *head;    // "softmax", "log-softmax" or ""
    const char *columns; // the selection that it was compiled with, or NULL

    // Only when compiled, and measured on the calibration rows.
    unsigned input_bits;
    unsigned weight_bits;
    size_t calibration_rows;
    double tolerance;
    double deviation;       // the worst output's, in the units of the tolerance
    double label_agreement; // 0 to 1
    double redone_share;    // 0 to 1
} gm_model_info;

typedef struct gm_layer_info {
    const char *name;
    const char *kind;     // "dense", "dense+add", "add", "scale" or "centroids"
    const char *function; // "relu", "tanh", ... or ""
    size_t inputs;
    size_t outputs;
    uint64_t parameters;

    // Only when compiled.
    unsigned weight_bits;
    unsigned accumulator_bits; // what the worst case needs
    unsigned output_bits;
    bool uses_table;
    double low, high; // the widest range that its outputs can take before they saturate
    double deviation; // the largest from the float model, as a share of the layer's range
} gm_layer_info;

// What the model's file told.
typedef struct gm_model_source {
    const char *variable; // of the .mat file that it came from, or NULL
    // Where it does not say how wide a row is, the model can be loaded for any width from this on.
    // Otherwise 0.
    size_t least_inputs;
    // Lists of the file's operations, or "": in the scaling of the input, in what follows the last
    // layer, and those that left nothing to compute. A .gm file does not keep them.
    const char *input_folded, *output_folded, *dropped;
} gm_model_source;

typedef struct gm_compile_options {
    unsigned bits;    // 8 or 16; 0 chooses the narrowest format that keeps the promises
    double tolerance; // 0 is 0.005
} gm_compile_options;

typedef struct gm_model_options {
    const char *variable; // of a .mat file; NULL takes its only network, or else its only matrix
    size_t inputs;        // the width of a row, where gm_model_source.least_inputs leaves it open
} gm_model_options;

// Loads ONNX, MATLAB code, a .mat file, a .gm file or a table of centroids.
GM_API gm_status gm_model_load(const char *path, gm_model **model);
GM_API gm_status gm_model_load_with(const char *path, const gm_model_options *options,
                                    gm_model **model);
// The same from a file's bytes, which the model does not keep. ONNX must hold its own weights.
GM_API gm_status gm_model_load_memory(const void *bytes, size_t size,
                                      const gm_model_options *options, gm_model **model);
// Copies the centroids, one a row.
GM_API gm_status gm_model_from_centroids(const gm_rows *centroids, gm_model **model);

typedef struct gm_dense_layer {
    gm_rows weights;    // a row for each input and a column for each output, as in scikit-learn
    const double *bias; // one an output, or NULL
    // NULL or "identity", "logistic", a name of gm_layer_info.function, or last of all "softmax" or
    // "log-softmax".
    const char *activation;
    double alpha, beta; // the slope of "leaky-relu", the factor of "elu", the bounds of "clip"
} gm_dense_layer;

typedef struct gm_network {
    const gm_dense_layer *layers;
    size_t layer_count;
    // Its own scaler: a row is read as (x - offset) * scale. Each is one a column, or NULL.
    const double *offset, *scale;
    // A count makes it a classifier, which ends in a label. One logistic output has two classes.
    gm_classes classes;
} gm_network;

// Copies all that it is given. Values are float64 where the last layer's weights are.
GM_API gm_status gm_model_from_network(const gm_network *network, gm_model **model);
GM_API void gm_model_free(gm_model *model);

// Has every row read as (x - offset) * scale. Each count is 0 (leave it), 1, or one a column.
// A compiled model accepts only the values that it was compiled with.
GM_API gm_status gm_model_set_scaling(gm_model *model, const double *offset, size_t offset_count,
                                      const double *scale, size_t scale_count);
// Records the column selection for gm_model_save. A compiled model accepts only its own.
GM_API gm_status gm_model_set_columns(gm_model *model, const char *columns);
// Names the classes; the names are copied.
GM_API gm_status gm_model_set_classes(gm_model *model, const char *const *names, size_t count);

// Fixes the number formats from these rows, so that a row's answer no longer depends on the others.
GM_API gm_status gm_model_compile(gm_model *model, const gm_rows *calibration,
                                  const gm_compile_options *options);
// Write a compiled model as a .gm file, and its deviation by layer as SVG: whole or not at all.
GM_API gm_status gm_model_save(const gm_model *model, const char *path);
GM_API gm_status gm_model_plot(const gm_model *model, const char *path);
// Gives the bytes of that .gm file. Release them with gm_bytes_free.
GM_API gm_status gm_model_save_memory(const gm_model *model, void **bytes, size_t *size);
GM_API void gm_bytes_free(void *bytes);

// Strings in the results belong to the model.
GM_API void gm_model_describe(const gm_model *model, gm_model_info *info);
GM_API gm_status gm_model_describe_layer(const gm_model *model, size_t index, gm_layer_info *info);
GM_API void gm_model_describe_source(const gm_model *model, gm_model_source *source);
// The file's operations that a layer does, as in gm_model_source.
GM_API const char *gm_model_layer_source(const gm_model *model, size_t index);
// NULL where the classes have no names but their indices.
GM_API const char *gm_model_class_name(const gm_model *model, size_t index);

// ---- Devices ------------------------------------------------------------------------------------

typedef struct gm_device gm_device;

typedef struct gm_device_info {
    char uri[64];
    bool usable;
    char detail[256]; // what it is, or why it cannot be used
} gm_device_info;

// Fills at most `capacity` entries, and returns how many there are.
GM_API size_t gm_device_list(gm_device_info *devices, size_t capacity);
// A NULL URI means $GATEMILL_DEVICE, or else "cpu".
GM_API gm_status gm_device_open(const char *uri, gm_device **device);
// Its sessions must be freed first.
GM_API void gm_device_close(gm_device *device);

// ---- Sessions -----------------------------------------------------------------------------------

typedef struct gm_session gm_session;

typedef struct gm_session_options {
    unsigned bits;  // as in gm_compile_options; a compiled model accepts only its own
    bool no_redo;   // leave flagged rows as the device answered them
    double timeout; // seconds that one wait on the device may take (simulated, on sim); 0 is 10
} gm_session_options;

// Where gm_run writes. Give labels, values or both.
typedef struct gm_outputs {
    int32_t *labels; // a class index for each row
    void *values;    // rows x outputs, of the model's value_type
    uint8_t *flags;  // optional: 1 for each row that the device could not vouch for, otherwise 0
} gm_outputs;

// What the calling thread does during a call. The library's other threads only help it.
typedef enum gm_stage {
    GM_STAGE_ALLOCATE, // making buffers, and laying out the weights
    GM_STAGE_SCAN,     // finding the rows' ranges, and quantising the model
    GM_STAGE_PACK,
    GM_STAGE_SEND,    // copying to the device, and starting it
    GM_STAGE_WAIT,    // until the device's reply is in this processor's memory
    GM_STAGE_RECEIVE, // unpacking that reply
    GM_STAGE_REDO,
    GM_STAGE_COMPUTE, // all other work on this processor: on cpu and emu, the model itself
    GM_STAGES,
} gm_stage;

GM_API const char *gm_stage_name(gm_stage stage); // "allocate", "scan", ...

// A field that does not apply to the device is 0. A session's first call also counts the stages,
// cycles, bytes and device_seconds of gm_session_create.
typedef struct gm_report {
    const char *device;
    const char *source; // of device_seconds: "measured", "simulated" or "modelled"
    uint64_t rows;
    uint64_t flagged_rows;
    uint64_t redone_rows;
    unsigned bits; // of an input value
    double seconds;
    double device_seconds;
    double gops;
    double deviation; // as in gm_model_info, where an integer program ran
    uint64_t cycles;
    double clock_mhz;
    uint64_t peak_macs_per_cycle;
    uint64_t bytes_to_device;
    uint64_t bytes_from_device;
    const char *warning; // NULL, or which column or layer flagged more than 2% of the rows

    // Send and wait come from `source`, and the other stages are always measured.
    double stage_seconds[GM_STAGES];
    // Of `cycles`: the array worked, waited for rows, or waited for room for its reply. In the rest
    // the engine read headers, waited for weights, emptied its pipeline or trained the perceptron.
    uint64_t busy_cycles, input_stall_cycles, output_stall_cycles;
} gm_report;

// Counts and times add up. The largest width, deviation and peak stand, and the first warning.
// Strings are not copied.
GM_API void gm_report_add(gm_report *total, const gm_report *part);

// Prepares the model for the device. Both must outlive the session.
GM_API gm_status gm_session_create(gm_device *device, const gm_model *model,
                                   const gm_session_options *options, gm_session **session);
GM_API void gm_session_free(gm_session *session);

// Where the device computes in integers and the model is not compiled, each call takes its number
// formats from its own rows. K-means, whose labels owe nothing to them, keeps them while they suit.
// After a failure the outputs are undefined and the session is usable.
GM_API gm_status gm_run(gm_session *session, const gm_rows *rows, const gm_outputs *outputs);

// gm_submit starts what gm_run would do, and returns at once. Calls run in order, on a thread of
// the session's own. Their rows and outputs are the library's until gm_wait, which waits for the
// oldest and returns its status. gm_session_free drops the calls that have not begun.
#define GM_MAX_SUBMITTED 16
GM_API gm_status gm_submit(gm_session *session, const gm_rows *rows, const gm_outputs *outputs);
GM_API gm_status gm_wait(gm_session *session);

// Describes the last gm_run or gm_wait that succeeded. Its strings live until the session's next
// call.
GM_API void gm_session_report(const gm_session *session, gm_report *report);

#ifdef __cplusplus
}
#endif

#include "gatemill/buffers.h"
#include "gatemill/hdl.h"
#include "gatemill/kmeans.h"
#include "gatemill/measure.h"
#include "gatemill/perceptron.h"
#include "gatemill/project.h"
#include "gatemill/stream.h"

#endif
