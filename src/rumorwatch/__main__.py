from rumorwatch.cli.main import main

main()
