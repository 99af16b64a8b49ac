"""The commands' declarations. Each loads its code only when it runs, so that --help is quick."""
