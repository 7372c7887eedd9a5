"""What is done with scores: arrays in, arrays out."""
