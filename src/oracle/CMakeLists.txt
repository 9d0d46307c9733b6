opvet_library(oracle LINKS opvet_graph)
