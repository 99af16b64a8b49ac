"""What is learned beside the engines: agents' reflections and users' remarks."""
