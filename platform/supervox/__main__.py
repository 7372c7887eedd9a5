from supervox.cli import main

main()
