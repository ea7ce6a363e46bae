# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash disable=SC2154 # scripts/setup declares the lists
debian[test]+=" groff-base"
debian[rigs]+=" ccache git"

# Dask and Jupyter, for the tests of the Python package.
prepare_test() {
    install_python python
}
