// SPDX-License-Identifier: Apache-2.0
// The parts of gm_quantise_kmeans: kmeans_survey.c looks at the rows, kmeans_format.c and
// kmeans_layer.c make a program of one form, and kmeans.c chooses among the forms. kmeans_plan.c
// chooses for a fit.
// docs/kmeans.md derives the bounds.
#pragma once

#include "quantise/quantise.h"

// The share of flagged rows that ends a search, from 16 bits up.
#define GM_ENOUGH_SHARE (0.6 * GM_ORDINARY_REDO_SHARE)
// A costlier form must flag less than this part of what the best so far does.
#define GM_WORTHWHILE 0.7
// More leave the weights of four passes too few bits.
#define GM_MOST_LOSSLESS_BITS 24

// What a sample says of the raw rows.
typedef struct gm_survey {
    double *low, *high;
    double *centre;    // near the median
    double *deviation; // the mean distance from the centre
    double grid;       // a power of two that divides every value, or 0 where none is of use
    bool complete;     // no row will come that the sample did not hold
    bool in_float32;   // float32 holds every value of the rows' type
    bool type_is_final;
} gm_survey;

typedef enum gm_trim {
    GM_TRIM_NOTHING,
    GM_TRIM_RAREST, // leaves out the few farthest rows
    GM_TRIM_WILD,   // leaves out all that lie orders of magnitude beyond the usual row
} gm_trim;

// Fails where it meets a value that is not finite. Free survey->low.
gm_status gm_survey_rows(const gm_graph *graph, const gm_rows *rows, bool for_one_call,
                         gm_trim trim, gm_survey *survey);

// Of any column, after the graph's input map.
double gm_widest_range(const gm_graph *graph, const gm_survey *survey);

// `wanted`, or as many rows as make a sample of a few megabytes.
size_t gm_sample_size(const gm_rows *rows, size_t wanted);

typedef struct gm_kmeans_form {
    uint32_t bits;
    bool lossless;
    bool drops_low_product; // halves in three passes, where the exact product takes four
    bool reads_high_half;   // halves in one pass
    // NULL, or the input that the program must take, which has these bits. It needs no survey.
    const gm_input_format *format;
} gm_kmeans_form;

// The fewest bits that hold the surveyed rows without loss; above GM_MAX_HALVES_BITS where none do.
uint32_t gm_lossless_bits(const gm_graph *graph, const gm_survey *survey);

// A program in the making. After the graph's input map, a code q stands for origin + q * step.
typedef struct gm_kmeans_draft {
    const gm_graph *graph;
    const gm_survey *survey;
    gm_kmeans_form form;
    gm_program *program;
    double *origin, *step;
    double *reach;         // the farthest from the origin that a row goes without being flagged
    double rounding;       // of a code, at most
    const bool *repeats;   // of each centroid
    bool *live;            // some row that is not flagged may choose it
    const double *nearest; // the centroid nearest to the origin
    double *reference;     // weights measure the centroids from here
    double *extent;        // the live centroids' largest distance from the reference
    double usual_weight;   // their mean L1 distance from it
} gm_kmeans_draft;

// Sets the offsets, the origin, the finest steps that hold the rows, and a reach that later steps
// stay within.
void gm_kmeans_place_codes(gm_kmeans_draft *draft);
// Sets the gains, and the final steps, reach and rounding. Needs the extent.
void gm_kmeans_set_gains(gm_kmeans_draft *draft, double largest_weight);

// In place of both, where the form has a format.
void gm_kmeans_adopt_format(gm_kmeans_draft *draft);

// Where float64 itself cannot tell the centroids apart, the program flags every row.
gm_status gm_kmeans_make_program(const gm_graph *graph, const bool *repeats,
                                 const gm_survey *survey, gm_kmeans_form form,
                                 gm_program **program);

// Sets program->measured from larger and larger samples of the rows, until it is plain on which
// side of `enough` the share of flagged rows lies.
gm_status gm_kmeans_measure(gm_program *program, const gm_rows *rows,
                            const gm_quantise_options *options, double enough);

// The largest power of two that divides both; `grid` is one.
double gm_refine_grid(double grid, double value);
