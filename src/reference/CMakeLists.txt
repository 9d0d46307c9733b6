opvet_library(reference LINKS opvet_check)
