opvet_library(graph LINKS opvet_tensor)
