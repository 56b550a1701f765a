"""A first study for a table, proposed from its columns’ names and contents."""
