"""Find the files of a corpus, and read the texts and images in them."""
