# The toolchain of scripts/build-wheel: conda-forge's compilers and libraries, in the folder $OPVET_WHEEL_TOOLS.
set(tools $ENV{OPVET_WHEEL_TOOLS})
set(compiler ${tools}/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${compiler}-gcc)
set(CMAKE_CXX_COMPILER ${compiler}-g++)
set(CMAKE_CUDA_HOST_COMPILER ${compiler}-g++)
set(CUDAToolkit_ROOT ${tools})

# Nothing of the building system may get in, since it needs that system's glibc.
list(APPEND CMAKE_PREFIX_PATH ${tools} ${tools}/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu/sysroot/usr)
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
set(CMAKE_SKIP_INSTALL_RPATH ON)

# Old systems have an old libstdc++, so each program has its own, and shows it to no plugin. fmt's library needs a new one.
set(CMAKE_CXX_FLAGS_INIT -DFMT_HEADER_ONLY)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static-libstdc++ -Wl,--as-needed,--exclude-libs,ALL")
set(CMAKE_MODULE_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})

# From archives, the linker takes only what is used. That leaves out HDF5's S3 driver with curl, and most of LAPACK.
set(HDF5_USE_STATIC_LIBRARIES ON)
set(HDF5_C_COMPILER_EXECUTABLE OFF CACHE FILEPATH "") # h5cc would add curl
set(OPVET_OPENBLAS ${tools}/lib/libopenblas.a CACHE FILEPATH "")
set(OPVET_LAPACKE ${OPVET_OPENBLAS} CACHE FILEPATH "")
set(CMAKE_CXX_STANDARD_LIBRARIES "-l:libgfortran.so.5 -lsz -lz -ldl") # what those archives need

# No part of CUDA is bundled.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
