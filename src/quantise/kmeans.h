// SPDX-License-Identifier: Apache-2.0
// The parts of gm_quantise_kmeans: kmeans_survey.c looks at the rows, kmeans_format.c and
// kmeans_layer.c make a program of one form, and kmeans.c chooses among the forms.
// docs/kmeans.md derives the bounds.
#pragma once

#include "quantise/quantise.h"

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

// `wanted`, or as many rows as make a sample of a few megabytes.
size_t gm_sample_size(const gm_rows *rows, size_t wanted);

typedef struct gm_kmeans_form {
    uint32_t bits;
    bool lossless;
    bool drops_low_product; // halves in three passes, where the exact product takes four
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

// Where float64 itself cannot tell the centroids apart, the program flags every row.
gm_status gm_kmeans_make_program(const gm_graph *graph, const bool *repeats,
                                 const gm_survey *survey, gm_kmeans_form form,
                                 gm_program **program);

// The largest power of two that divides both; `grid` is one.
double gm_refine_grid(double grid, double value);
