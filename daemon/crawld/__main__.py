from crawld.cli.main import main

main()
