"""Training a model here, and training it again on other rows."""
