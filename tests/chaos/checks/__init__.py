"""Each check reads one snapshot, and yields a kind and a description for each violation."""
