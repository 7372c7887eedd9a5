"""From audio, or from a file of vectors, to the statistics or embeddings that a space takes."""
