"""The spaces in which models and tests are points, and their training: NAP, LDA, whitening and WCCN."""
