# find_package(opvet) gives:
#   opvet::plugin     the C header for kernels, to link a MODULE or SHARED library to
#   opvet::opvet      the program
#   opvet_add_tests   registers specs with CTest

if(CMAKE_VERSION VERSION_LESS 3.17)
  message(FATAL_ERROR "opvet's CMake package needs CMake 3.17 or later")
endif()
cmake_policy(VERSION 3.17...3.25)

if(NOT TARGET opvet::opvet)
  # The real path, since /lib is often a link into /usr.
  get_filename_component(_opvet_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_opvet_prefix "${_opvet_prefix}/../../.." ABSOLUTE)
  add_library(opvet::plugin INTERFACE IMPORTED)
  set_target_properties(opvet::plugin PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${_opvet_prefix}/include")
  add_executable(opvet::opvet IMPORTED)
  set_target_properties(opvet::opvet PROPERTIES IMPORTED_LOCATION "${_opvet_prefix}/bin/opvet")
  unset(_opvet_prefix)
endif()

# opvet_add_tests([EXPLORE] [[SPECS] file|folder...] [OPS op...] [DEVICES device...] [BASELINE device] [PREFIX text]
#                 [OPTIONS word...] [PROPERTIES name value...])
#
# One test for each file or folder, named by PREFIX ("opvet." by default) and its path without ".json". A device is a
# library target, or anything that --device takes. Paths are relative to the current source folder.
#
# With EXPLORE, each test runs `opvet explore`, and is named "explore." after PREFIX. Each of OPS is a test too, and
# without SPECS or OPS one test explores all that the devices have. A test's reports go to opvet-reports in the current
# build folder.
function(opvet_add_tests)
  cmake_parse_arguments(PARSE_ARGV 0 arg "EXPLORE" "BASELINE;PREFIX" "SPECS;OPS;DEVICE;DEVICES;OPTIONS;PROPERTIES")
  set(specs ${arg_UNPARSED_ARGUMENTS} ${arg_SPECS})
  if(NOT arg_EXPLORE AND (NOT specs OR arg_OPS))
    message(FATAL_ERROR "opvet_add_tests needs SPECS, or EXPLORE for OPS")
  endif()
  if(NOT DEFINED arg_PREFIX)
    set(arg_PREFIX "opvet.")
  endif()

  set(words "")
  foreach(device IN LISTS arg_DEVICE arg_DEVICES)
    _opvet_append_device(--device "${device}")
  endforeach()
  if(DEFINED arg_BASELINE)
    _opvet_append_device(--baseline "${arg_BASELINE}")
  endif()

  foreach(spec IN LISTS specs)
    get_filename_component(path "${spec}" ABSOLUTE)
    file(RELATIVE_PATH name "${CMAKE_CURRENT_SOURCE_DIR}" "${path}")
    string(REGEX REPLACE "^(\\.\\./)+|\\.json$" "" name "${name}")
    _opvet_add_test("${name}" "${path}")
  endforeach()
  foreach(op IN LISTS arg_OPS)
    _opvet_add_test("${op}" --op "${op}")
  endforeach()
  if(NOT specs AND NOT arg_OPS)
    _opvet_add_test(all)
  endif()
endfunction()

# The further arguments select the cases. It reads the variables of opvet_add_tests.
function(_opvet_add_test name)
  set(command run)
  set(reports "")
  if(arg_EXPLORE)
    set(command explore)
    set(name "explore.${name}")
    set(report "${CMAKE_CURRENT_BINARY_DIR}/opvet-reports/${arg_PREFIX}${name}")
    set(reports --json "${report}.json" --html "${report}.html")
  endif()
  add_test(
    NAME "${arg_PREFIX}${name}"
    COMMAND opvet::opvet ${command} ${ARGN} ${words} ${reports} ${arg_OPTIONS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties("${arg_PREFIX}${name}" PROPERTIES LABELS opvet ${arg_PROPERTIES})
endfunction()

function(_opvet_append_device option device)
  # PyTorch's own CMake package has a target "torch", which is no plugin.
  if(TARGET "${device}" AND NOT device STREQUAL "torch")
    set(device "$<TARGET_FILE:${device}>")
    if(option STREQUAL "--device")
      set(device "${ARGV1}=${device}")
    endif()
  endif()
  set(words ${words} ${option} "${device}" PARENT_SCOPE)
endfunction()
