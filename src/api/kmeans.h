// SPDX-License-Identifier: Apache-2.0
#pragma once

#include "learn/kmeans.h"

// Checks a caller's centroids against the points, and copies the view with its stride filled in.
gm_status gm_centroids_accept(const gm_points *points, const gm_rows *given, gm_rows *centroids);
