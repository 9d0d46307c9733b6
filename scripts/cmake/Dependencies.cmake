# Every library comes from a system package; scripts/install-packages names them.

# Where one is missing, this is the line above the error.
message(STATUS "Finding libraries; on Debian and Ubuntu, ${PROJECT_SOURCE_DIR}/scripts/install-packages installs them")
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_library(OPVET_OPENBLAS openblas REQUIRED)
find_library(OPVET_LAPACKE lapacke REQUIRED)
# libzip's own CMake package would also ask for its command-line tools.
find_library(OPVET_LIBZIP zip REQUIRED)
find_path(OPVET_LIBZIP_INCLUDE zip.h REQUIRED)
find_path(OPVET_DLPACK_INCLUDE dlpack/dlpack.h REQUIRED)
find_path(OPVET_PROTOZERO_INCLUDE protozero/pbf_reader.hpp REQUIRED)
find_path(OPVET_RANDOM123_INCLUDE Random123/philox.h REQUIRED)
find_path(OPVET_BOOST_INCLUDE boost/math/special_functions.hpp REQUIRED)

add_library(opvet_plugin_header INTERFACE)
target_include_directories(opvet_plugin_header INTERFACE ${PROJECT_SOURCE_DIR}/src/device/include
                                                         ${OPVET_DLPACK_INCLUDE})
