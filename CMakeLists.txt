cmake_minimum_required(VERSION 3.25)
# HDF5's find module needs C.
file(STRINGS src/python/opvet/__init__.py version REGEX "^__version__")
string(REGEX MATCH "[0-9.]+" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/python/opvet/__init__.py)
project(opvet VERSION ${version} DESCRIPTION "A testbench for numeric operators" LANGUAGES C CXX)

option(OPVET_CUDA "Build the cuda device where the CUDA Toolkit is found" ON)
option(OPVET_TESTS "Build the tests" ON)
option(CMAKE_UNITY_BUILD "Compile the files of a folder together, which is several times faster" ON)
option(OPVET_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/scripts/cmake)
include(Settings)
include(Dependencies)

# In the order of their dependencies.
foreach(folder src/base src/tensor src/graph src/rounding src/oracle ops src/judge src/device src/store src/spec
               src/check src/reference src/run src/diff src/report src/explore src/cli src/python)
  add_subdirectory(${folder})
endforeach()

set(layers ${PROJECT_SOURCE_DIR}/scripts/cmake/Layers.cmake)
file(GLOB_RECURSE layered CONFIGURE_DEPENDS src/*.[ch]pp ops/*.[ch]pp ops/*.cu ops/*.cuh)
add_custom_command(OUTPUT layers.checked
                   COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${layers}
                   COMMAND ${CMAKE_COMMAND} -E touch layers.checked
                   DEPENDS ${layers} ${layered} COMMENT "Checking which folder includes which" VERBATIM)
add_custom_target(opvet_layers DEPENDS layers.checked)
add_dependencies(opvet_base opvet_layers)

include(Packaging)

if(OPVET_TESTS)
  enable_testing()
  add_subdirectory(ctest)
endif()
