"""The places that hold a model's files: a folder, a web server and the Hugging Face Hub."""
