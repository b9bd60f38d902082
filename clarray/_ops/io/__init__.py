"""Files, pickles, text and DLPack."""
