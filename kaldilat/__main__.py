from kaldilat.cli.main import main

main()
