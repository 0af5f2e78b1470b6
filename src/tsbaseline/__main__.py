from tsbaseline.cli import main

main()
