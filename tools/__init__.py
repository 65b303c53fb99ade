"""Scripts that the Makefile and CI call."""
