// SPDX-License-Identifier: Apache-2.0
// Part of gatemill.h; include that.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif
