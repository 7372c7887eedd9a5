"""Tables of text, as people and their programs save them."""
