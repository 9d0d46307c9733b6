# The cuda device: a plugin that a worker loads on request, so that the program starts on machines without CUDA.
find_package(CUDAToolkit 11.5 QUIET)
if(NOT TARGET CUDA::cublas OR NOT TARGET CUDA::cusolver OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "No CUDA Toolkit with cuBLAS and cuSOLVER: building without the cuda device")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "The CUDA compiler")
endif()
# Machine code for every GPU that the toolkit knows, since a driver older than the toolkit cannot compile its PTX.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES all-major CACHE STRING "The GPUs to compile for")
endif()
enable_language(CUDA)

# nvcc is slow to start on each file, so all the sources go through it as one.
file(GLOB cuda_sources CONFIGURE_DEPENDS *.cu)
list(TRANSFORM shared_sources REPLACE "(.+)" "#include \"\\1\"\n" OUTPUT_VARIABLE includes)
list(TRANSFORM cuda_sources REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" includes ${includes} ${cuda_sources})
file(CONFIGURE OUTPUT all_kernels.cu CONTENT "${includes}")

add_library(opvet_cuda MODULE ${CMAKE_CURRENT_BINARY_DIR}/all_kernels.cu)
target_include_directories(opvet_cuda PRIVATE ${PROJECT_SOURCE_DIR}/ops)
target_link_libraries(opvet_cuda PRIVATE opvet_plugin_header CUDA::cublas CUDA::cusolver)
# Without fused multiply-add, kernels do the arithmetic that the tests of `cpu` see.
target_compile_options(opvet_cuda PRIVATE --extended-lambda --expt-relaxed-constexpr --fmad=false
                                          --Werror=cross-execution-space-call --threads=0)
target_link_options(opvet_cuda PRIVATE LINKER:--no-undefined)
# CMake leaves the toolkit's folder out of the RUNPATH, though the system's loader need not know it.
set_target_properties(
  opvet_cuda
  PROPERTIES CUDA_STANDARD 17
             CUDA_VISIBILITY_PRESET hidden
             EXPORT_COMPILE_COMMANDS OFF
             BUILD_WITH_INSTALL_RPATH ON
             INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR}
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${OPVET_LIBRARY_DIR})
install(TARGETS opvet_cuda LIBRARY DESTINATION ${OPVET_LIBRARY_DIR})

# The worker looks for this version among the libraries from pip.
set(major_file ${PROJECT_BINARY_DIR}/${OPVET_LIBRARY_DIR}/cuda-major)
file(CONFIGURE OUTPUT ${major_file} CONTENT "${CUDAToolkit_VERSION_MAJOR}\n")
install(FILES ${major_file} DESTINATION ${OPVET_LIBRARY_DIR})
