"""Evidence, rendered for people: Markdown, JUnit, JSON and bundles."""
