"""Audio files: decoding them, cutting sessions from them, and making augmented or synthetic ones."""
