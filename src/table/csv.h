// SPDX-License-Identifier: Apache-2.0
// Text tables: CSV, TSV and their kin.
#pragma once

#include "table/table.h"

gm_status gm_csv_read(gm_source *source, const gm_table_request *request, gm_table *table);
