"""Text as word ids: sources, tokenizers, the vocabulary and the corpus."""
