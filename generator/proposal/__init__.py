"""`clinaudit init`: a first study for a table, proposed from its columns’ names and contents. Start at roles.py."""
