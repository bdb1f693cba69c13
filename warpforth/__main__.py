from warpforth.cli.main import main

main()
