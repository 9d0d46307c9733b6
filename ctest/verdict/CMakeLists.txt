opvet_test(verdict LINKS opvet_verdict)
