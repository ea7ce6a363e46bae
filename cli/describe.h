// SPDX-License-Identifier: Apache-2.0
// Shows a model, for `inspect` and `compile`.
#pragma once

#include "command.h"

// Prints the model and its layers on standard output, and adds them to the report.
cli_status cli_describe(const gm_model *model);
