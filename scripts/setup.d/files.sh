# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
debian[test]+=" libonnx-testdata octave"
