opvet_library(device EXCEPT ^worker/ LINKS opvet_oracle Threads::Threads)

file(GLOB worker_sources CONFIGURE_DEPENDS worker/*.cpp)
add_executable(opvet-worker ${worker_sources})
target_include_directories(opvet-worker PRIVATE ${PROJECT_SOURCE_DIR}/ops)
target_link_libraries(opvet-worker PRIVATE opvet_device opvet_ops opvet_cpu_kernels opvet_plugin_header ${CMAKE_DL_LIBS})
set_target_properties(opvet-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${OPVET_LIBRARY_DIR})
install(TARGETS opvet-worker RUNTIME DESTINATION ${OPVET_LIBRARY_DIR})

file(GLOB_RECURSE bridge_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python python/*.py)
opvet_python_files(opvet_bridge ${CMAKE_CURRENT_SOURCE_DIR}/python ${bridge_sources})
