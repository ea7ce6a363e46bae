# SPDX-License-Identifier: Apache-2.0
# Installed files find each other by relative paths, so any prefix works and may be moved.
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries go, under the prefix")
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS gatemill EXPORT gatemill INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# The command finds the library beside itself in the build folder, and in ../lib once installed.
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET gatemill_command PROPERTY INSTALL_RPATH $ORIGIN $ORIGIN/${lib_from_bin})
install(TARGETS gatemill_command)

# The library loads the simulator's modules from its own folder.
get_directory_property(modules BUILDSYSTEM_TARGETS)
list(FILTER modules INCLUDE REGEX "^gatemill-sim-")
list(FILTER modules EXCLUDE REGEX "^gatemill-sim-test-")
if(SKBUILD)
  list(APPEND modules gatemill-python)
endif()
foreach(module IN LISTS modules)
  install(TARGETS ${module} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endforeach()

# For a search path that it must change when installing, CMake leaves room with empty entries, and
# those search the current folder. So each is linked with its final one.
set_property(TARGET gatemill gatemill_command ${modules} PROPERTY BUILD_WITH_INSTALL_RPATH ON)
if(NOT CMAKE_CROSSCOMPILING)
  set_property(TARGET gatemill gatemill_command PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# The manual page and the completion come from the command's own help, which a cross build cannot run.
if(NOT CMAKE_CROSSCOMPILING AND NOT SKBUILD)
  set(manual ${PROJECT_BINARY_DIR}/package/gatemill.1)
  set(completion ${PROJECT_BINARY_DIR}/package/completion/gatemill)
  set(scripts ${PROJECT_SOURCE_DIR}/cmake/package)
  add_custom_command(OUTPUT ${manual} ${completion}
    COMMAND sh ${scripts}/from_help.sh $<TARGET_FILE:gatemill_command> ${manual} ${completion}
    DEPENDS gatemill_command ${scripts}/from_help.sh ${scripts}/manual.awk ${scripts}/completion.awk
    VERBATIM)
  add_custom_target(manual ALL DEPENDS ${manual} ${completion})
  install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gatemill)
install(EXPORT gatemill FILE gatemill-config.cmake NAMESPACE gatemill:: DESTINATION ${cmake_folder})
write_basic_package_version_file(package/gatemill-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/gatemill-config-version.cmake
  DESTINATION ${cmake_folder})

file(RELATIVE_PATH prefix_from_pkgconfig
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" prefix_from_pkgconfig ${prefix_from_pkgconfig})
configure_file(cmake/package/gatemill.pc.in package/gatemill.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/gatemill.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
