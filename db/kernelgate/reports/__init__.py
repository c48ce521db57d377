"""Each report is built once, as blocks and JSON. The terminal, Markdown, CSV and dashboard render it."""
