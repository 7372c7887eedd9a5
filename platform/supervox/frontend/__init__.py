"""From samples to normalised speech frames: arrays in, arrays out."""
