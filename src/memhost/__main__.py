from memhost.cli import main

main(prog_name="memhost")
