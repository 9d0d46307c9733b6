opvet_library(spec LINKS opvet_graph nlohmann_json::nlohmann_json)

file(GLOB starters CONFIGURE_DEPENDS starter_*.py ${PROJECT_SOURCE_DIR}/ops/starter_*.py
     ${PROJECT_SOURCE_DIR}/ops/*/starter_*.py)
foreach(starter ${starters})
  cmake_path(GET starter FILENAME name)
  configure_file(${starter} ${PROJECT_BINARY_DIR}/${OPVET_DATA_DIR}/starters/${name} COPYONLY)
endforeach()
install(FILES ${starters} DESTINATION ${OPVET_DATA_DIR}/starters)
