# The package lies beside the worker's code, where both the workers and a user's PYTHONPATH find it.
file(GLOB_RECURSE package_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} opvet/*.py opvet/py.typed)
opvet_python_files(opvet_package ${CMAKE_CURRENT_SOURCE_DIR} ${package_sources})

# A wheel has the package and its metadata in site-packages. Any other installation gets them where Debian's Python
# looks, so that pytest finds the plugin too.
if(NOT SKBUILD)
  set(packages ${CMAKE_CURRENT_BINARY_DIR}/dist-packages)
  set(metadata ${packages}/opvet-${PROJECT_VERSION}.dist-info)
  file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: opvet\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE ${metadata}/entry_points.txt "[pytest11]\nopvet = opvet.pytest_plugin\n")
  foreach(package opvet opvet_bridge)
    file(CREATE_LINK ../../../${OPVET_DATA_DIR}/python/${package} ${packages}/${package} SYMBOLIC)
  endforeach()
  install(DIRECTORY ${packages} DESTINATION lib/python3)
endif()
