"""The mathematics of speaker models: arrays in, arrays out."""
