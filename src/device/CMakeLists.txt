opvet_library(device LINKS opvet_graph Threads::Threads)
