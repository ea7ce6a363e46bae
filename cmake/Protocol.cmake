# SPDX-License-Identifier: Apache-2.0
# Writes the engine's protocol as a C header, from the RTL's own definitions. A constant becomes
# GM_WIRE_NAME, and a field of name_t becomes GM_NAME_FIELD: its lowest bit in the header, its width.
set(constants_file ${PROJECT_SOURCE_DIR}/rtl/engine/gm_protocol_pkg.sv)
set(fields_file ${PROJECT_SOURCE_DIR}/rtl/engine/gm_headers.svh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${constants_file} ${fields_file})

set(header "// Generated from rtl/engine by cmake/Protocol.cmake.\n#pragma once\n")

file(READ ${constants_file} text)
string(REGEX MATCHALL "localparam int [A-Z0-9_]+ = [0-9]+" constants "${text}")
foreach(constant IN LISTS constants)
  string(REGEX REPLACE "localparam int (.+) = (.+)" "#define GM_WIRE_\\1 \\2\n" line ${constant})
  string(APPEND header ${line})
endforeach()

file(READ ${fields_file} text)
string(TOUPPER "${text}" text)
string(REGEX MATCHALL "LOGIC \\[[0-9]+:0\\] [A-Z0-9_]+|} [A-Z]+_T" items "${text}")
list(REVERSE items)
foreach(item IN LISTS items)
  if(item MATCHES "} (.+)_T")
    set(struct ${CMAKE_MATCH_1})
    set(bit 0)
  elseif(item MATCHES "([0-9]+):0. (.+)")
    math(EXPR width "${CMAKE_MATCH_1} + 1")
    set(base "GM_WIRE_HEAD_BITS + ")
    if(struct STREQUAL "HEAD")
      set(base "")
    endif()
    string(APPEND header "#define GM_${struct}_${CMAKE_MATCH_2} ${base}${bit}, ${width}\n")
    math(EXPR bit "${bit} + ${width}")
  endif()
endforeach()

file(CONFIGURE OUTPUT generated/runtime/wire.h CONTENT "${header}")
target_include_directories(gatemill_core SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
