"""How a document is written out: for a terminal, as Markdown or as LaTeX."""
