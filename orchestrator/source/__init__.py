"""A commit, patches and edits in, one git tree for each arm out."""
