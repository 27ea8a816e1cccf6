"""Terminal, JSON, Markdown, HTML and CI output. These read records, never rows."""
