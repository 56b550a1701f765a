"""Reading tables and text as people save them, and parsing their cells. Nothing here knows what a study is."""
