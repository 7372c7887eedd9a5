"""One file a stage: what it reads, how it is split into tasks, and what it writes."""
