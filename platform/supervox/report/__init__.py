"""What a person sees of a run: its progress, and its output folder."""
