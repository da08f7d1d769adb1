"""The `fishervoice` command: arguments, printing, exit status and the output directory."""
