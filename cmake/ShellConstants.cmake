# SPDX-License-Identifier: Apache-2.0
# Writes each rtl/shell/gm_NAME_pkg.sv as the C header rtl/gm_NAME_pkg.h, in which a constant is
# GM_NAME_CONSTANT. Values are decimal, or hexadecimal as 'h1c.
file(GLOB shell_packages CONFIGURE_DEPENDS rtl/shell/*_pkg.sv)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shell_packages})
foreach(package IN LISTS shell_packages)
  cmake_path(GET package STEM name)
  string(REGEX REPLACE "pkg$" "" prefix ${name})
  string(TOUPPER ${prefix} prefix)
  file(READ ${package} text)
  string(REGEX MATCHALL "localparam int [A-Z0-9_]+ = ('h)?[0-9a-f]+" constants "${text}")
  list(TRANSFORM constants REPLACE "localparam int (.+) = (.+)" "#define ${prefix}\\1 \\2\n")
  list(TRANSFORM constants REPLACE "'h" "0x")
  string(CONCAT header "// Generated from rtl/shell/${name}.sv.\n#pragma once\n" ${constants})
  file(CONFIGURE OUTPUT generated/rtl/${name}.h CONTENT "${header}")
endforeach()
