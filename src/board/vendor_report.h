// SPDX-License-Identifier: Apache-2.0
// The utilisation, timing and power reports of Vivado, Quartus and nextpnr.
#pragma once

#include "gatemill.h"

#include <time.h>

// Fills in what the .rpt and .summary files of the folder and its reports/ tell. They are known by
// their content, and the newest counts. Those from before the design last changed get a warning.
gm_status gm_vendor_reports_read(const char *folder, time_t design_changed,
                                 gm_resources *resources);
