opvet_library(report LINKS opvet_tensor nlohmann_json::nlohmann_json)
