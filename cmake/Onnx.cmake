# SPDX-License-Identifier: Apache-2.0
# The ONNX reader's message types, generated from src/import/onnx.proto.
find_program(PROTOC_C protoc-c REQUIRED)
find_library(PROTOBUF_C_LIBRARY protobuf-c REQUIRED)

set(onnx_folder ${PROJECT_BINARY_DIR}/onnx)
file(MAKE_DIRECTORY ${onnx_folder})
add_custom_command(
  OUTPUT ${onnx_folder}/onnx.pb-c.c ${onnx_folder}/onnx.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${onnx_folder} onnx.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/src/import
  DEPENDS ${PROJECT_SOURCE_DIR}/src/import/onnx.proto
  VERBATIM)
target_sources(gatemill_core PRIVATE ${onnx_folder}/onnx.pb-c.c ${onnx_folder}/onnx.pb-c.h)
target_include_directories(gatemill_core SYSTEM PRIVATE ${onnx_folder})
target_link_libraries(gatemill_core PUBLIC ${PROTOBUF_C_LIBRARY})
