# SPDX-License-Identifier: Apache-2.0
# The command sees only the public header.
file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(gatemill_command ${command_sources})
target_link_libraries(gatemill_command PRIVATE gatemill_options gatemill cjson m)
set_target_properties(gatemill_command PROPERTIES OUTPUT_NAME gatemill)

# `gatemill demo` holds its models.
set(demo_models ${PROJECT_SOURCE_DIR}/examples/fashion)
set_source_files_properties(cli/demo.c PROPERTIES
  COMPILE_OPTIONS "-Wa,-I${demo_models};-fno-lto"
  OBJECT_DEPENDS "${demo_models}/fashion.onnx;${demo_models}/centroids.npy")
