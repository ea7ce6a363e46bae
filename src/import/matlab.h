// SPDX-License-Identifier: Apache-2.0
// Inside the importer of MATLAB code, which runs the file's first function on a symbolic input.
//
// Constants are computed on the spot. What depends on the input becomes steps of a sketch. No
// function of the file is trusted by its name: tansig_apply is a tanh because its statements come
// to one.
#pragma once

#include "base/file.h"
#include "base/status.h"
#include "import/features.h"

// The number of samples: above any width, so that it is never mistaken for one.
#define GM_M_SAMPLES 1048583U

// ---- matlab_parse.c

typedef enum gm_m_syntax {
    GM_M_LITERAL,  // `numbers`
    GM_M_STRING,   // `name`
    GM_M_NAME,     // "~" for a result or a parameter that is not wanted
    GM_M_AT,       // @name
    GM_M_COLON,    // as a whole index
    GM_M_END,      // inside an index
    GM_M_OPERATOR, // `name` is its function, such as "plus"; the children are its operands
    GM_M_CALL,     // or an index. The children: what it follows, then the arguments
    GM_M_BRACES,   // the same, with braces
    GM_M_FIELD,    // `name`, of the child
    GM_M_LIST,     // the children are statements, or names
    GM_M_ASSIGN,   // the value, then the targets, if any
    GM_M_IF,       // conditions, each with its list; then perhaps one more list
    GM_M_FOR,      // `name`; the range, then a list
    GM_M_RETURN,
    GM_M_FUNCTION, // `name`; three lists: results, parameters, statements
} gm_m_syntax;

typedef struct gm_m_node {
    gm_m_syntax syntax;
    uint32_t line;
    uint32_t rows, columns;
    const double *numbers; // column by column
    const char *name;
    struct gm_m_node *first, *last, *next;
} gm_m_node;

// Whether the first word after any comments is `function`. A zero byte follows the text.
bool gm_m_is_code(const gm_bytes *text);
// Gives the first of the file's functions.
gm_status gm_m_parse(const gm_bytes *text, gm_arena *arena, gm_m_node **functions);

// ---- Values

typedef enum gm_m_kind {
    GM_M_UNSET,
    GM_M_NUMBERS,
    GM_M_TEXT,
    GM_M_HANDLE,
    GM_M_ALL,  // the index ":"
    GM_M_CELL, // of one element or none: there is one input, one output and one time step
    GM_M_STRUCT,
    GM_M_RAMP,     // scale * (0, 1, 2... along the samples) + shift
    GM_M_COMPUTED, // from the input: scale * form(features) + shift
} gm_m_kind;

typedef enum gm_m_form {
    GM_M_PLAIN, // its scale is 1 and its shift 0
    GM_M_SIGMOID,
    GM_M_CLIP,
    GM_M_ABS,
    // No layer computes those that follow: later statements must complete them.
    GM_M_SQUARE,
    GM_M_EXP,
    GM_M_EXP_SUM,      // over the features
    GM_M_MAXIMUM,      // of the features
    GM_M_LOWERED,      // by their maximum
    GM_M_SQUARE_SUM,   // over the features
    GM_M_SQUARES,      // `centroids` says which sum of squares each feature is
    GM_M_DISTANCES,    // their roots
    GM_M_WINNER,       // the place, from 1, of the largest feature or the nearest centroid
    GM_M_WINNER_INDEX, // that place in the whole matrix
    GM_M_ONE_HOT,      // 1 there, and 0 elsewhere
    GM_M_ABOVE_HALF,   // whether one sigmoid is
} gm_m_form;

typedef struct gm_m_centroid {
    uint32_t index;
    uint32_t difference; // the tensor of the points less the centroid, or the other way round
    const struct gm_m_centroid *earlier;
} gm_m_centroid;

// It owns nothing, and what it points to never changes.
typedef struct gm_m_value {
    gm_m_kind kind;
    uint32_t rows, columns; // one may be GM_M_SAMPLES

    const double *numbers; // column by column, and only once along the samples
    bool is_logical;
    bool counts_samples; // it depends on their number, so it is good only for sizes
    const char *text;
    const struct gm_m_binding *members; // a struct's fields, or a cell's element

    gm_m_form form;
    gm_features features;
    double scale, shift;
    double low, high; // of a clip
    bool is_lowered;  // an exponential of GM_M_LOWERED
    const gm_m_centroid *centroids;
    uint32_t line; // that gave it its form
} gm_m_value;

// The first of a name hides the others.
typedef struct gm_m_binding {
    const char *name;
    gm_m_value value;
    const struct gm_m_binding *next;
} gm_m_binding;

typedef struct gm_m_machine {
    const gm_m_node *functions;
    gm_sketch sketch;
    uint64_t work_left;
    uint32_t depth, calls;          // of expressions and blocks; of functions
    uint32_t line, main_line;       // that is running; that called it, in the first function
    uint32_t wanted_inputs;         // a width with which a failed run may get further
    const gm_m_binding *last_scope; // the variables of the function that returned last
} gm_m_machine;

#define GM_M_MAX_RESULTS 3

typedef struct gm_m_call {
    gm_m_machine *machine;
    const char *name;
    gm_m_value *arguments; // the callee may change them
    size_t count;
    gm_m_value *results; // as many as are wanted, at least one; they start unset
    size_t wanted;
} gm_m_call;

static inline uint32_t gm_m_stored(uint32_t size) {
    return size == GM_M_SAMPLES ? 1 : size;
}

static inline size_t gm_m_count(const gm_m_value *value) {
    return (size_t)gm_m_stored(value->rows) * gm_m_stored(value->columns);
}

// Repeats the numbers along an axis that has only one.
static inline double gm_m_number(const gm_m_value *value, size_t row, size_t column) {
    size_t rows = gm_m_stored(value->rows);
    return value
        ->numbers[(rows > 1 ? row : 0) + (gm_m_stored(value->columns) > 1 ? column : 0) * rows];
}

static inline bool gm_m_is_scalar(const gm_m_value *value) {
    return value->kind == GM_M_NUMBERS && value->rows == 1 && value->columns == 1;
}

// The axis of the features: 0 where samples are columns.
static inline int gm_m_feature_axis(const gm_m_value *value) {
    return value->rows == GM_M_SAMPLES;
}

static inline uint32_t gm_m_width(const gm_m_value *value) {
    return gm_m_feature_axis(value) ? value->columns : value->rows;
}

static inline void gm_m_set_width(gm_m_value *value, uint32_t width) {
    *(gm_m_feature_axis(value) ? &value->columns : &value->rows) = width;
}

static inline bool gm_m_is_bare(const gm_m_value *value, gm_m_form form) {
    return value->kind == GM_M_COMPUTED && value->form == form && value->scale == 1 &&
           value->shift == 0;
}

#define GM_M_WAY_OUT "; remove the edit, or generate the function again with genFunction"
#define GM_M_REFUSE(format, ...) GM_FAIL(GM_ERROR_INPUT, format GM_M_WAY_OUT, ##__VA_ARGS__)
#define GM_M_MISUSED(call) GM_M_REFUSE("this use of %s is not understood", (call)->name)

// ---- matlab_run.c

gm_status gm_m_charge(gm_m_machine *machine, uint64_t work);
const gm_m_value *gm_m_find(gm_m_machine *machine, const gm_m_binding *bindings, const char *name);
gm_status gm_m_bind(gm_m_machine *machine, const gm_m_binding **bindings, const char *name,
                    const gm_m_value *value);
gm_status gm_m_run_function(const gm_m_node *function, const gm_m_call *call);

// ---- matlab_numbers.c: constants

gm_status gm_m_new(gm_m_machine *machine, uint32_t rows, uint32_t columns, gm_m_value *value,
                   double **numbers);
gm_status gm_m_filled(gm_m_machine *machine, uint32_t rows, uint32_t columns, double number,
                      gm_m_value *value);
// Whether it is numbers, and all the same.
bool gm_m_is_uniform(const gm_m_value *value);

typedef gm_status gm_m_builtin(const gm_m_call *call);
gm_m_builtin gm_m_multiply_numbers, gm_m_transpose, gm_m_colon, gm_m_concatenate, gm_m_repmat;
// `op` is a sign, or a letter from the table in matlab_builtins.c.
gm_status gm_m_combine_numbers(const gm_m_call *call, char op);
gm_status gm_m_map_numbers(const gm_m_call *call, double (*function)(double));
gm_status gm_m_reduce_numbers(const gm_m_call *call, char op, int axis);
gm_status gm_m_read_sizes(const gm_m_call *call, size_t first, uint32_t sizes[2]);

// ---- matlab_builtins.c

gm_status gm_m_call_builtin(const gm_m_call *call);

// ---- matlab_index.c. The call's arguments are the indices.

gm_status gm_m_index(const gm_m_call *call, const gm_m_value *whole);
gm_status gm_m_assign_index(const gm_m_call *call, gm_m_value *whole, const gm_m_value *part);

// ---- matlab_computed.c: what depends on the input

// Makes it plain, or refuses a form that no layer computes.
gm_status gm_m_settle(gm_m_machine *machine, gm_m_value *value);
// Fails, and notes that the input may be meant to have this width.
gm_status gm_m_refuse_width(gm_m_machine *machine, const gm_m_value *value, uint32_t width);
gm_status gm_m_combine_computed(const gm_m_call *call, char op);
gm_status gm_m_reduce_computed(const gm_m_call *call, char op, int axis);
gm_m_builtin gm_m_multiply_computed, gm_m_exp, gm_m_abs, gm_m_sqrt, gm_m_round;

// ---- matlab_transfer.c

// Applies the toolbox's transfer function of this name. `compet` is left to the caller.
bool gm_m_is_transfer(const char *name);
gm_status gm_m_transfer(gm_sketch *sketch, gm_features *features, const char *name);
