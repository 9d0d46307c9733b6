opvet_library(run LINKS opvet_reference)
