"""LightRNN, a language model whose words share row and column vectors."""
