opvet_library(device EXCEPT ^worker/ LINKS opvet_oracle Threads::Threads)

file(GLOB worker_sources CONFIGURE_DEPENDS worker/*.cpp)
add_library(opvet_worker OBJECT ${worker_sources})
target_include_directories(opvet_worker PUBLIC ${PROJECT_SOURCE_DIR}/ops)
target_link_libraries(opvet_worker PUBLIC opvet_device opvet_ops opvet_plugin_header ${CMAKE_DL_LIBS})
add_executable(opvet-worker)
target_link_libraries(opvet-worker PRIVATE opvet_worker opvet_cpu_kernels)
add_executable(opvet-plugin-worker worker/for_plugins/no_cpu_device.cpp)
target_link_libraries(opvet-plugin-worker PRIVATE opvet_worker)
set_target_properties(opvet-worker opvet-plugin-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                      ${PROJECT_BINARY_DIR}/${OPVET_LIBRARY_DIR})
install(TARGETS opvet-worker opvet-plugin-worker RUNTIME DESTINATION ${OPVET_LIBRARY_DIR})

file(GLOB_RECURSE bridge_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python python/*.py)
opvet_python_files(opvet_bridge ${CMAKE_CURRENT_SOURCE_DIR}/python ${bridge_sources})
