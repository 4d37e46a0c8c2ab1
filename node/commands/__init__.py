"""The commands' options and output. The work is done in the other packages."""
