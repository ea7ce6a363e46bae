// SPDX-License-Identifier: Apache-2.0
#include "base/status.h"
#include "runtime/cluster_sums.h"

gm_status gm_engine_summer_create(gm_engine *engine, const gm_input_format *format,
                                  const gm_rows *rows, double timeout, gm_summer **summer) {
    (void)engine, (void)format, (void)rows, (void)timeout, (void)summer;
    return GM_FAIL(GM_ERROR_DEVICE, "the engine has no cluster sums yet");
}
