"""Embeddings from an outside extractor: their files, and matching them to sessions."""
