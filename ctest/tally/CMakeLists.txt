opvet_test(tally LINKS opvet_verdict)
