opvet_library(store LINKS opvet_tensor Threads::Threads)
target_link_libraries(opvet_store PRIVATE HDF5::HDF5)
