from culens.cli.main import main

main()
