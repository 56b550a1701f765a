"""Each model's card, and what is written from it: JSON, Hugging Face Markdown, CHAI XML and the committee pack."""
