"""One file per command. Each imports slow modules lazily, so that `--help` is quick."""
