# SPDX-License-Identifier: Apache-2.0
# `pip install` reads this before project(), which would fail less clearly. pip cannot install these.
function(refuse_without packages)
  if(packages)
    list(REMOVE_DUPLICATES packages)
    list(JOIN packages " " names)
    message(FATAL_ERROR " Gatemill cannot be built until these are installed. On Debian or Ubuntu:\n"
      "     sudo apt-get install ${names}\n"
      " Elsewhere, install their equivalents. ${ARGN}")
  endif()
endfunction()

find_program(any_c_compiler NAMES cc gcc clang)
find_program(any_cxx_compiler NAMES c++ g++ clang++)
set(missing "")
if(NOT ((any_c_compiler OR DEFINED ENV{CC}) AND (any_cxx_compiler OR DEFINED ENV{CXX})))
  set(missing g++)
endif()
refuse_without("${missing}")
