# SPDX-License-Identifier: Apache-2.0
# The command sees only the public header. It finds the library beside itself or in ../lib, so that
# the build folder and an installation can both move.
file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(gatemill_command ${command_sources})
target_link_libraries(gatemill_command PRIVATE gatemill_options gatemill cjson m)
set_target_properties(gatemill_command PROPERTIES
  OUTPUT_NAME gatemill BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH $ORIGIN/../lib)
