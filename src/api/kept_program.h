// SPDX-License-Identifier: Apache-2.0
// The program that a K-means session with no calibration keeps from call to call. Every program
// gives the same labels, so the last one serves for as long as it flags few rows.
#pragma once

#include "quantise/program.h"

typedef struct gm_kept_program gm_kept_program;

// NULL where memory runs out.
gm_kept_program *gm_kept_create(const gm_graph *graph);
void gm_kept_free(gm_kept_program *kept);

// Whether a few of these rows, spread over them, fit the last program's input.
bool gm_kept_suits(gm_kept_program *kept, const gm_rows *rows);
// Whether a call that flagged so many of its rows keeps the session's share an ordinary one.
bool gm_kept_tolerates(gm_kept_program *kept, size_t rows, uint64_t flagged);

// The rows to make the next program from: these, and where they are few, some of earlier calls.
gm_rows gm_kept_recall(gm_kept_program *kept, const gm_rows *rows);
void gm_kept_forget_rows(gm_kept_program *kept);
// Takes note of the program that was made from those rows. NULL says that there is none.
gm_status gm_kept_note(gm_kept_program *kept, const gm_program *program, const gm_rows *rows);
