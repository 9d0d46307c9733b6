cmake_minimum_required(VERSION 3.18)
project(opvet_examples C)

find_package(opvet REQUIRED)
enable_testing()

add_library(softmax MODULE softmax.c)
target_link_libraries(softmax PRIVATE opvet::plugin m)
opvet_add_tests(SPECS softmax.json DEVICES softmax OPTIONS --strict)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  add_library(silu MODULE silu.cu)
  target_compile_features(silu PRIVATE cuda_std_17)
  target_link_libraries(silu PRIVATE opvet::plugin)
  opvet_add_tests(SPECS silu.json DEVICES silu OPTIONS --strict
                  PROPERTIES SKIP_REGULAR_EXPRESSION "not available: (no|the) NVIDIA driver")
endif()
