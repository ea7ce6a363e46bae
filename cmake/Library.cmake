# SPDX-License-Identifier: Apache-2.0
# libgatemill.so exports what include/gatemill.h declares, and nothing else.
file(CONFIGURE OUTPUT library.c CONTENT "#include \"gatemill.h\"\n")
add_library(gatemill SHARED ${PROJECT_BINARY_DIR}/library.c)
target_link_libraries(gatemill PRIVATE -Wl,--whole-archive gatemill_core -Wl,--no-whole-archive)
target_include_directories(gatemill PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(gatemill PROPERTIES LINKER_LANGUAGE C)
# A wheel cannot hold links, and would hold three copies instead.
if(NOT SKBUILD)
  set_target_properties(gatemill PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
