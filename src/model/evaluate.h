// SPDX-License-Identifier: Apache-2.0
// The float graph in plain float64, a row at a time. This defines the float model's answer.
#pragma once

#include "model/graph.h"

// The doubles that `tensors` must hold: every tensor, one after another from tensor 0.
size_t gm_graph_tensor_values(const gm_graph *graph);

// Takes the raw row at the start of `tensors`, and leaves every tensor there, the last as the
// model's values. Returns the label. For K-means the values are Euclidean distances, and the label
// has the least sum of squared differences, added up from the first column.
int32_t gm_graph_evaluate(const gm_graph *graph, double *tensors);

// One layer's sums, before its function, from the tensors that come before it.
void gm_layer_sums(const gm_graph *graph, const gm_layer *layer, const double *tensors,
                   double *sums);

// The end of gm_graph_evaluate: turns the last layer's sums into values in place, and returns the
// label. `gap` gets the distance from the winner's ranking value to the next, or to the threshold.
int32_t gm_graph_finish(const gm_graph *graph, double *sums, double *gap);

// Stores one row's label and values, as far as `outputs` asks for them.
void gm_outputs_store(const gm_graph *graph, const gm_outputs *outputs, size_t row, int32_t label,
                      const double *values);
// The same outputs from `row` on.
gm_outputs gm_outputs_from(const gm_graph *graph, const gm_outputs *outputs, size_t row);
