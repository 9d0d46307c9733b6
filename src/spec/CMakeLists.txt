opvet_library(spec LINKS opvet_graph nlohmann_json::nlohmann_json)
