opvet_test(fuzz LINKS opvet_spec opvet_ops opvet_store opvet_report)

# scripts/fuzz sets this, in a build with clang.
if(OPVET_FUZZ)
  foreach(parser spec npy report)
    add_executable(fuzz_${parser} libfuzzer/entry.cpp ${parser}.cpp)
    target_include_directories(fuzz_${parser} PRIVATE ${PROJECT_SOURCE_DIR}/ctest)
    target_compile_definitions(fuzz_${parser} PRIVATE OPVET_FUZZ_TARGET=accepts_${parser})
    target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
  endforeach()
  target_link_libraries(fuzz_spec PRIVATE opvet_spec opvet_ops)
  target_link_libraries(fuzz_report PRIVATE opvet_report)
  target_link_libraries(fuzz_npy PRIVATE opvet_store)
endif()
