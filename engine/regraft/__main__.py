from regraft.cli.main import run

run()
