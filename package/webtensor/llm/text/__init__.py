"""What a tokenizer is made of: vocabularies, the libraries that apply them, and chat templates."""
