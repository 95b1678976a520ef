"""Arguments and printing. The work is in `quiesce.api`."""
