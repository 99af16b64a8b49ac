"""Works with other programs: reads their transcripts and files, and serves hooks and MCP."""
