find_package(GTest REQUIRED)

# A sanitizer's usual exit status is 1, which a test would take for a case that failed as it should. Crashes are left to
# opvet, since tests plant them.
set(sanitizer_options abort_on_error=1:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:allocator_may_return_null=1)
set(test_environment OPVET_BUILD=${PROJECT_BINARY_DIR} OPVET_SANITIZE=$<BOOL:${OPVET_SANITIZE}> PYTHONDONTWRITEBYTECODE=1
                     ASAN_OPTIONS=${sanitizer_options} UBSAN_OPTIONS=${sanitizer_options}:print_stacktrace=1)

# opvet_test(NAME [LINKS target...]): program test_NAME from the .cpp files of this folder.
function(opvet_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINKS")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/ctest)
  # The code under test is optimised or sanitized; the tests only need to build fast, and alike in both builds for ccache.
  target_compile_options(test_${name} PRIVATE -O0)
  set_target_properties(test_${name} PROPERTIES OPVET_IS_TEST ON)
  target_compile_definitions(test_${name} PRIVATE OPVET_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(test_${name} PRIVATE ${arg_LINKS} GTest::gmock GTest::gtest_main)
  # One level below the build tree, like bin/opvet, so that it finds the workers.
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}")
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# The files of ctest/cli run the built program as a user does. scripts/test makes an interpreter with their packages.
set(OPVET_TEST_PYTHON python3 CACHE STRING "The interpreter of the command-line tests")
file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(file ${cli_tests})
  cmake_path(GET file STEM name)
  string(REPLACE test_ cli. name ${name})
  add_test(NAME ${name} COMMAND ${OPVET_TEST_PYTHON} -m pytest -q -rs -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 5) # pytest's status where a whole file is skipped
  # The run under sanitizers leaves these out: they spend their time in other programs or in long loops, or preload a
  # library.
  if(name MATCHES "framework|browser|install|docs|own_ops|init|large|other_systems")
    set_tests_properties(${name} PROPERTIES LABELS slow COST 100)
  endif()
endforeach()
