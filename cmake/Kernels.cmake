# SPDX-License-Identifier: Apache-2.0
# Kernels of the user's own.

# `gatemill new` looks for the header near the library, wherever the build folder is.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)
