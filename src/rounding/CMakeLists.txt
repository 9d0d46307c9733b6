opvet_library(rounding LINKS opvet_graph)
