# What `cmake --install`, CPack and pip put in place. Each folder installs its own run-time parts.

if(SKBUILD)
  install(TARGETS opvet RUNTIME DESTINATION libexec)
  install(PROGRAMS ${CMAKE_CURRENT_LIST_DIR}/launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME opvet)
else()
  install(TARGETS opvet RUNTIME DESTINATION bin)
endif()

# Plugins can be built against the build tree too.
configure_file(src/device/include/opvet/plugin.h include/opvet/plugin.h COPYONLY)
configure_file(${OPVET_DLPACK_INCLUDE}/dlpack/dlpack.h include/opvet/dlpack/dlpack.h COPYONLY)
configure_file(${CMAKE_CURRENT_LIST_DIR}/opvet-config.cmake lib/cmake/opvet/opvet-config.cmake COPYONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(lib/cmake/opvet/opvet-config-version.cmake COMPATIBILITY AnyNewerVersion
                                 ARCH_INDEPENDENT)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/opvet DESTINATION include)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/cmake DESTINATION lib)

install(DIRECTORY specs data docs/examples DESTINATION ${OPVET_DATA_DIR} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs DESTINATION share/doc/opvet PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/opvet)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The opvet project")
set(CPACK_PACKAGE_DESCRIPTION "Runs operators on CPUs, GPUs, frameworks and your own kernels, and checks their
outputs, gradients and Hessians against derived tolerances.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                                                WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3, python3-numpy")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianDependencies.cmake)
include(CPack)
