# SPDX-License-Identifier: Apache-2.0
# The Python package's shortcut for small calls. The interpreter that loads it supplies its symbols.
add_library(gatemill-python MODULE python/shim/shortcut.c)
target_link_libraries(gatemill-python PRIVATE gatemill gatemill_options)
set_target_properties(gatemill-python PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
# So that any build of the command also serves the package and the benchmarks.
add_dependencies(gatemill_command gatemill-python)
