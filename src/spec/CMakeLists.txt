opvet_library(spec EXCEPT ^schema/ LINKS opvet_oracle nlohmann_json::nlohmann_json)

file(GLOB starters CONFIGURE_DEPENDS describe/starter_*.py ${PROJECT_SOURCE_DIR}/ops/catalogue/starter_*.py
     ${PROJECT_SOURCE_DIR}/ops/catalogue/*/starter_*.py)
foreach(starter ${starters})
  cmake_path(GET starter FILENAME name)
  configure_file(${starter} ${PROJECT_BINARY_DIR}/${OPVET_DATA_DIR}/starters/${name} COPYONLY)
endforeach()
install(FILES ${starters} DESTINATION ${OPVET_DATA_DIR}/starters)

add_executable(opvet_schema schema/main.cpp)
target_compile_options(opvet_schema PRIVATE -O0) # it runs once
target_link_libraries(opvet_schema PRIVATE opvet_ops nlohmann_json::nlohmann_json)
set(schema ${PROJECT_BINARY_DIR}/${OPVET_DATA_DIR}/spec.schema.json)
add_custom_command(OUTPUT ${schema} COMMAND opvet_schema ${CMAKE_CURRENT_SOURCE_DIR}/schema/spec.schema.json ${schema}
                   DEPENDS opvet_schema schema/spec.schema.json VERBATIM)
add_custom_target(spec_schema ALL DEPENDS ${schema})
install(FILES ${schema} DESTINATION ${OPVET_DATA_DIR})
