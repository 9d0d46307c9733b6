# CPack runs this on the staged files. Its own use of dpkg-shlibdeps would take in the cuda module, and so make the
# package need CUDA.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

set(staged ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
file(GLOB programs ${staged}/bin/* ${staged}/lib/opvet/*)
list(FILTER programs EXCLUDE REGEX "cuda[^/]*$")
file(WRITE ${CPACK_TOPLEVEL_DIRECTORY}/debian/control "") # dpkg-shlibdeps wants a source package around it
execute_process(
  COMMAND dpkg-shlibdeps --warnings=0 -O ${programs}
  WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY}
  OUTPUT_VARIABLE found
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "shlibs:Depends=" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${found}")
