opvet_library(report LINKS opvet_tensor nlohmann_json::nlohmann_json)

# page/ becomes one string literal. It is made when configuring, so that linters find it before any build.
foreach(file page.html style.css text.js evidence.js cases.js overview.js)
  cmake_path(GET file STEM part)
  file(READ page/${file} ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
endforeach()
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT generated/page.inc CONTENT "R\"opvet_page(@page@)opvet_page\"" @ONLY)
target_include_directories(opvet_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
