# Compiler settings, the shape of the build tree, and the one way to declare a library.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # libraries outside the system's folders are still found after installing

find_program(OPVET_CCACHE ccache)
if(OPVET_CCACHE)
  foreach(language C CXX CUDA)
    set(CMAKE_${language}_COMPILER_LAUNCHER ${OPVET_CCACHE})
  endforeach()
endif()

# No fused multiply-add: generated inputs must be the same bits on every machine.
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-ffp-contract=off>")
if(OPVET_SANITIZE)
  # The checks that are left out slow compiling by a quarter, and what they find mostly crashes or shows in ASan.
  set(sanitize -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
               -fno-sanitize=null,vptr,pointer-overflow,object-size)
  set(is_test $<BOOL:$<TARGET_PROPERTY:OPVET_IS_TEST>>)
  add_compile_options("$<$<AND:$<COMPILE_LANGUAGE:C,CXX>,$<NOT:${is_test}>>:${sanitize}>")
  add_link_options(-fsanitize=address,undefined)
  # Under sanitizers, GCC gives this warning for variants that are sound. The plain build keeps it.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized>)
endif()

# These let the loops over entries vectorise, and change no result.
set(OPVET_VECTOR_LOOPS -fno-trapping-math -fno-math-errno -ftree-vectorize)

# The build tree has the installed layout, so the program finds its parts by one rule: from its own path.
set(OPVET_LIBRARY_DIR lib/opvet)
set(OPVET_DATA_DIR share/opvet)

# opvet_library(NAME [EXCEPT regex] [LINKS target...]): target opvet_NAME from the .cpp files in and below this folder.
function(opvet_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCEPT" "LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "${arg_EXCEPT}")
  endif()
  add_library(opvet_${name} STATIC ${sources})
  target_include_directories(opvet_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(opvet_${name} PUBLIC ${arg_LINKS})
endfunction()

# opvet_python_files(TARGET FOLDER file...): copies these files of FOLDER to where the Python workers run, and installs them.
function(opvet_python_files target folder)
  foreach(file ${ARGN})
    set(copy ${PROJECT_BINARY_DIR}/${OPVET_DATA_DIR}/python/${file})
    add_custom_command(OUTPUT ${copy} COMMAND ${CMAKE_COMMAND} -E copy ${folder}/${file} ${copy}
                       DEPENDS ${folder}/${file} VERBATIM)
    list(APPEND copies ${copy})
    cmake_path(GET file PARENT_PATH below)
    install(FILES ${folder}/${file} DESTINATION ${OPVET_DATA_DIR}/python/${below})
  endforeach()
  add_custom_target(${target} ALL DEPENDS ${copies})
endfunction()
