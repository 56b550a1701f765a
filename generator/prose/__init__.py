"""What authors write in `content/`: the text of model cards, further pages and evidence frameworks."""
