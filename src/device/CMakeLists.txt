opvet_library(device EXCEPT ^worker/ LINKS opvet_oracle Threads::Threads)

file(GLOB worker_sources CONFIGURE_DEPENDS worker/*.cpp)
add_executable(opvet-worker ${worker_sources})
target_include_directories(opvet-worker PRIVATE ${PROJECT_SOURCE_DIR}/ops)
target_link_libraries(opvet-worker PRIVATE opvet_device opvet_ops opvet_cpu_kernels opvet_plugin_header ${CMAKE_DL_LIBS})
set_target_properties(opvet-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${OPVET_LIBRARY_DIR})
install(TARGETS opvet-worker RUNTIME DESTINATION ${OPVET_LIBRARY_DIR})

file(GLOB_RECURSE bridge_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} python/*.py)
foreach(file ${bridge_sources})
  set(copy ${PROJECT_BINARY_DIR}/${OPVET_DATA_DIR}/${file})
  add_custom_command(OUTPUT ${copy} COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${copy}
                     DEPENDS ${file} VERBATIM)
  list(APPEND bridge_copies ${copy})
endforeach()
add_custom_target(opvet_bridge ALL DEPENDS ${bridge_copies})
install(DIRECTORY python DESTINATION ${OPVET_DATA_DIR} FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
