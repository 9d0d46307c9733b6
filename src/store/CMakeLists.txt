opvet_library(store LINKS opvet_tensor Threads::Threads)
target_link_libraries(opvet_store PRIVATE HDF5::HDF5 nlohmann_json::nlohmann_json ${OPVET_LIBZIP})
target_include_directories(opvet_store SYSTEM PRIVATE ${OPVET_LIBZIP_INCLUDE} ${OPVET_PROTOZERO_INCLUDE})
