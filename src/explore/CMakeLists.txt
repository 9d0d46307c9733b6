opvet_library(explore LINKS opvet_run opvet_spec)
