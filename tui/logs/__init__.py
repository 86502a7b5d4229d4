"""Reading logs of any size, a few lines at a time. Nothing here keeps an index or knows of Textual."""
