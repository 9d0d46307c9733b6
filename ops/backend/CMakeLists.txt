# The built-in kernels. Every source here, and each op's kernel.cpp, is compiled for both devices.
file(GLOB shared_sources CONFIGURE_DEPENDS *.cpp ${PROJECT_SOURCE_DIR}/ops/catalogue/*/kernel*.cpp)

file(GLOB cpu_sources CONFIGURE_DEPENDS cpu/*.cpp)
add_library(opvet_cpu_archive STATIC ${shared_sources} ${cpu_sources})
target_include_directories(opvet_cpu_archive PUBLIC ${PROJECT_SOURCE_DIR}/ops)
target_compile_options(opvet_cpu_archive PRIVATE -fno-math-errno $<$<CONFIG:Release>:-O3>)
# OpenBLAS comes first, so that LAPACKE calls its routines even where the system has another LAPACK.
target_link_libraries(opvet_cpu_archive PUBLIC opvet_plugin_header PRIVATE ${OPVET_OPENBLAS} ${OPVET_LAPACKE})

# Kernels register themselves, so nothing refers to their objects.
add_library(opvet_cpu_kernels INTERFACE)
target_link_libraries(opvet_cpu_kernels INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,opvet_cpu_archive>")

if(OPVET_CUDA)
  add_subdirectory(cuda)
endif()
